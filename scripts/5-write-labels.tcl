# Aligns the training data with the newest context-independent system, and writes binary labels to exp/labels.
source [file join [file dirname [info script]] startup.tcl]

loadSystem flat-start k-means along-labels viterbi
findSpeakerMeans $trainIDs
newLabels labels
set written [forUtterances $trainIDs {} { fillPath relabel $utt }]
puts "labels: [llength $written] utterances in exp/labels"

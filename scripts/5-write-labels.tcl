# Aligns the training data with a context-independent system, and writes binary labels to exp/labels.
source [file join [file dirname [info script]] startup.tcl]

loadSystem flat-start k-means along-labels viterbi
normaliseSpeakers
file delete -force labels
mkdir labels
set written [parallelForeach utt $trainIDs -skip skipped {*}$parallel {
    trainer make $utt
    p viterbi hmm
    p bsave labels/[string map {% %25 / %2F} $utt]
}]
puts "labels: [llength $written] utterances in exp/labels"

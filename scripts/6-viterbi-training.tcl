# Aligns, updates and splits Gaussians in turn. Saves exp/viterbi, and its last alignments in exp/labels.
source [file join [file dirname [info script]] startup.tcl]

puts "Viterbi training"
loadSystem flat-start k-means along-labels
train [lrepeat 5 viterbi] [sample 1000000] [modelSize monophoneGaussians]
newLabels labels
trainPass relabel $trainIDs
system save viterbi

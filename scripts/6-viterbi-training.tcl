# Aligns, updates and splits Gaussians in turn. Saves exp/viterbi, and its last alignments in exp/labels.
source [file join [file dirname [info script]] startup.tcl]

puts "Viterbi training"
loadSystem flat-start k-means along-labels
normaliseSpeakers
set gaussianN [modelSize monoGaussianN]
train [lrepeat 4 viterbi] [sample [expr {100 * $gaussianN}]] $gaussianN
newLabels labels
trainPass relabel $trainIDs
system save viterbi

# Grows a triphone tree along exp/labels and trains its models. Saves exp/triphones and exp/triphone-labels.
source [file join [file dirname [info script]] startup.tcl]

puts "context tree"
loadSystem viterbi
LabelStore labels labels
normaliseSpeakers
growTree $trainIDs

set gaussianN [expr {[modelSize gaussianN] / 3}]
train {labels labels labels} [sample [expr {100 * $gaussianN}]] $gaussianN
newLabels triphone-labels
trainPass relabel $trainIDs
system save triphones

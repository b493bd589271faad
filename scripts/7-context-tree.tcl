# Grows a triphone tree along exp/labels and trains its models. Saves exp/triphones and exp/triphone-labels.
source [file join [file dirname [info script]] startup.tcl]

puts "context tree"
loadSystem viterbi
LabelStore labels labels
normaliseSpeakers
set silence [prepareContexts 1]
set gain [polyphones grow dst questions -leafN [modelSize leafN] -minCount 50 -exclude $silence]
puts [format "  %d leaves, gain %.3f a frame" [dss configure -itemN] $gain]
polyphones destroy

train {labels labels} $trainIDs [expr {[modelSize gaussianN] / 3}]
newLabels triphone-labels
trainPass relabel $trainIDs
system save triphones

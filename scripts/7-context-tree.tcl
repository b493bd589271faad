# Grows a triphone tree along exp/labels and trains its models. Saves exp/triphones and exp/triphone-labels.
source [file join [file dirname [info script]] startup.tcl]

puts "context tree"
loadSystem viterbi
LabelStore labels labels
normaliseSpeakers
dict tagBoundaries WB

PolyphoneSet polyphones fs FEAT
trainer accu $trainIDs polyphones -labels labels

# Silence stays whole, and stands in for what lies past an utterance's edge.
set silence [lmap phone [lindex [dict:[system configure -optWord] puts] 1] { lindex $phone 0 }]
dst configure -padPhone [phones index [lindex $silence 0]]
set ownSets [lmap set [phonesSet:] { if {[string tolower $set] eq "phones"} continue; set set }]
if {![llength $ownSets]} { polyphones findSets phonesSet }
[QuestionSet questions phones phonesSet tags] addAll
foreach side {-1 +1} { questions add "0=WB $side=WB" }
set gain [polyphones grow dst questions -leafN [modelSize leaves] -minCount 50 -exclude $silence]
puts [format "  %d leaves, gain %.3f a frame" [dss configure -itemN] $gain]
polyphones destroy

train {labels labels} $trainIDs [expr {[modelSize gaussians] / 3}]
newLabels triphone-labels
trainPass relabel $trainIDs
system save triphones

# Starts the models from transcripts alone: even alignments first, then Viterbi. Saves exp/flat-start.
source [file join [file dirname [info script]] startup.tcl]

puts "flat start"
skipped clear
chooseFrontEnd cepstra
puts "  front end: $frontEnd"
normaliseSpeakers
newModels 1

# Even alignments are mostly wrong, so this pass needs more data than those after it.
trainPass flat [sample 300000]
set some [sample 60000]
train [lrepeat 4 viterbi] $some 0
train [lrepeat 6 viterbi] $some [expr {3 * [cbs configure -gaussianN]}]
system save flat-start

# Speaker-adaptive training: an fMLLR transform for each speaker, then a new tree, new Gaussians and a neural net over the
# transformed frames. Saves exp/final, with the Adapter that finds a new speaker's transform.
source [file join [file dirname [info script]] startup.tcl]
source $scripts/words.tcl

puts "speaker-adaptive training"
loadSystem second-lda
LabelStore labels lda-labels
norm load speakers
normaliseSpeakers
if {[catch {nameObject picker system.adapter.picker}]} { WarpPicker picker fs }
set heldOut [heldOutIDs]
set ids [without $trainIDs $heldOut]
set gaussianN [modelSize gaussianN]

adaptSpeakers $trainIDs
initialModels
newModels 1
growTree $ids
trainPass labels $ids [expr {$gaussianN / 4}]
trainPass labels $ids
newLabels final-labels
trainPass relabel $ids [expr {$gaussianN / 2}]
adaptSpeakers $ids
train {labels labels relabel labels} $ids $gaussianN
adaptSpeakers $ids
train {labels labels} $ids 0
weighVariants $ids
NeuralNet net sns
trainNet $ids 0

# The held-out speakers choose the weight and the penalty, and then join the others.
file delete tuned
if {[llength $heldOut]} {
    cbs save adapted-weights
    norm save adapted-speakers
    makeAdapter $ids
    tuneOnHeldOut $heldOut $ids
    cbs load adapted-weights
    norm load adapted-speakers
    file delete adapted-weights adapted-speakers
    trainer accu $heldOut -save labels
    adaptSpeakers $heldOut
    train {labels labels} $trainIDs 0
}
trainNet $trainIDs 1
makeAdapter $trainIDs
system save final

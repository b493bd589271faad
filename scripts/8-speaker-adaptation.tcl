# Speaker-adaptive training: an fMLLR transform for each speaker, then a new tree, new Gaussians and a neural net over the
# transformed frames. Saves exp/final, with the Adapter that finds a new speaker's transform.
source [file join [file dirname [info script]] startup.tcl]
source $scripts/words.tcl

proc loadSecondLDA {} {
    loadSystem second-lda
    LabelStore labels lda-labels
    norm load speakers
    normaliseSpeakers
    if {[catch {nameObject picker system.adapter.picker}]} { WarpPicker picker fs }
}

proc trainAdaptively {ids} {
    set gaussianN [modelSize gaussianN]
    adaptSpeakers $ids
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
    makeAdapter $ids [trainNet $ids]
}

puts "speaker-adaptive training"
loadSecondLDA
file delete tuned
if {[llength [set heldOut [heldOutIDs]]]} {
    puts "  first on at most three hours, without the utterances that choose the weight and the penalty"
    set others [without $trainIDs $heldOut]
    set some [concat {*}[everyNth [expr {1 + $frameN / 1080000}] [trainer speakers [usable $others]]]]
    set frameN [trainer normalise $some]
    trainAdaptively $some
    tuneOnHeldOut $heldOut $others
    loadSecondLDA
}
trainAdaptively $trainIDs
system save final

# A VTLN warp for each speaker, LDA over stacked frames with the tree's leaves as classes, then MLLT.
# Saves exp/second-lda, exp/lda-labels, and the speakers' warps and means in exp/speakers.
source [file join [file dirname [info script]] startup.tcl]

puts "second LDA"
loadSystem triphones
LabelStore labels triphone-labels

WarpPicker picker fs
if {[picker calibrate [lmap utt [everyNth [expr {max(1, [llength $trainIDs] / 16)}] [usable $trainIDs]] { trainer record $utt }]]} {
    # The picker keeps frames for each speaker, so it gets them in batches, and learns from the first.
    set warps {}
    foreach batch [speakerBatches $trainIDs 200] {
        parallelForeach utt $batch -merge picker -skip skipped {*}$parallel { trainer eval $utt; picker accu }
        set warps [lsort -real [concat $warps [picker update -train [expr {$warps eq ""}]]]]
    }
    puts "  VTLN warps from [lindex $warps 0] to [lindex $warps end]"
}
normaliseSpeakers
norm save speakers

norm configure -deltaN 0 -stack [stackWidth]
LDA lda fs FEAT 0
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }
trainer accu $trainIDs lda -labels labels
lda update
norm.projection := lda.transform
norm.projection resize [expr {min($opt(ldaDimN), [lda configure -dimN])}] [lda configure -dimN]
lda destroy

newModels 1
set gaussianN [expr {[modelSize gaussianN] / 3}]
trainPass labels $trainIDs $gaussianN
trainPass labels [sample [expr {100 * $gaussianN}]]

MLLT mllt sns
trainer accu [sample [expr {75 * $gaussianN}]] mllt -labels labels
puts [format "  MLLT gain %.3f a frame" [mllt update]]
mllt apply norm.projection

trainPass labels [sample [expr {100 * $gaussianN}]]
newLabels lda-labels
trainPass relabel $trainIDs
system setAdapter [Adapter adapter sns -picker picker]
system save second-lda

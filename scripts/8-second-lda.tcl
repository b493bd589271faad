# LDA over stacked frames with the tree's leaves as classes, then MLLT and the last training. Saves exp/final.
source [file join [file dirname [info script]] startup.tcl]

puts "second LDA"
loadSystem triphones
set labels triphone-labels
findSpeakerMeans $trainIDs
set statics [expr {[fs index FIRST] < 0 ? $cepstra : $firstLDA}]

setFrontEnd $statics $meanRemoval $stacking
LDA lda fs STACKED 0
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }
forUtterances $trainIDs lda {
    fs eval [uttInfo $utt]
    makeHMM $utt
    p bload [ownLabels $utt] -hmm hmm
    lda accu p
}
lda update
fs FMatrix SECOND lda.transform
fs:SECOND.data resize 40 [lda configure -dimN]
lda destroy

setFrontEnd $statics $meanRemoval $stacking $secondLDA
newModels 1
set gaussianN [modelSize gaussians]
trainPass labels $trainIDs [expr {$gaussianN / 4}]
trainPass labels $trainIDs

MLLT mllt sns
forUtterances [sample [expr {25 * $gaussianN}]] mllt {
    fillPath labels $utt
    mllt accu p
}
puts [format "  MLLT gain %.3f a frame" [mllt update]]
mllt apply fs:SECOND.data

trainPass labels $trainIDs [expr {$gaussianN / 2}]
newLabels final-labels
train {relabel labels labels labels viterbi} $trainIDs $gaussianN
system save final

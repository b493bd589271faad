# Starts the models from the corpus's labels, by k-means over FEAT or else the first LDA's feature. Saves exp/k-means.
source [file join [file dirname [info script]] startup.tcl]

if {![file exists lda.bmat]} { error "there is no exp/lda.bmat; run 2-first-lda.tcl first" }
puts "k-means"
skipped clear
chooseFrontEnd firstLDA
puts "  front end: $frontEnd"
normaliseSpeakers
newModels [cbs.item(0) configure -refN]

makeArray counts [readText ldaCounts]
set dimN [featureSize]
mkdir samples
SampleSet sms fs FEAT $dimN
foreach ds [dss:] {
    sms add $ds -fileName samples/[dss index $ds] -mod [expr {1 + $counts($ds) / 2000}]
    sms map [dss index $ds] -class $ds
}
trainer accu $trainIDs sms {*}$paths(corpus)
sms flush

FMatrix samples
FVector shares
foreach ds [dss:] {
    samples bload samples/[dss index $ds]
    samples resize [samples configure -m] $dimN
    cbs:$ds.mat neuralGas samples -maxIter 10 -tempS 0 -counts shares
    dss:$ds configure -val [shares puts]
}
file delete -force samples
system save k-means
puts "  [cbs configure -gaussianN] Gaussians in exp/k-means"

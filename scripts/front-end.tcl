# The front end that models are trained on. The feature description makes STATIC, which is stored. The SpeakerNorm
# "norm" makes FEAT of it in every pass: it removes the speaker's mean, adds context, and applies the transforms.

# Lines that follow the workspace's own description, and make STATIC.
set ownFeature {
    $fes lin STATIC FEAT 1 0
}
set cepstra {
    if {[$fes:ADC configure -samplingRate] > [$fes configure -samplingRate]} { $fes resample ADC ADC }
    $fes spectrum POWER ADC 25ms
    $fes filterbank BANDS POWER $fes:MEL.data
    $fes log BANDS BANDS 1 1
    $fes matmul STATIC BANDS $fes:COSINE.data
}
set firstLDA {
    $fes matmul STATIC MSC $fes:FIRST.data -cut 13
}

# The workspace's own FEAT if its description defines one, and otherwise cepstra of the audio, which it must call ADC.
proc usualFrontEnd {} {
    onAnyUtterance { fs eval [dbase get $utt] }
    if {[fs index FEAT] >= 0} { return [setFrontEnd $::ownFeature] }
    puts "front end: 13 mel cepstra of ADC, since prepare/featdesc defines no FEAT"
    fs spectrum POWER ADC 25ms
    [FBMatrix mel] mel -N 26 -p [fs:POWER configure -coeffN] -rate [expr {round(1000 * [fs:ADC configure -samplingRate])}]
    [FMatrix cosine] cosine 13 26 -type 1
    fs FMatrix MEL mel
    fs FMatrix COSINE cosine
    setFrontEnd $::cepstra
}

proc setFrontEnd {lines} {
    fs setDesc [join [list [readText ../prepare/featdesc] $lines] \n]
    [SpeakerNorm norm STATIC FEAT] configure -deltaN 2
    fs setNorm norm
    openTrainer
    store clear
}

proc featureSize {} {
    onAnyUtterance { trainer eval $utt }
    fs:FEAT configure -coeffN
}

# The front end that models are trained on: the workspace's own description, followed by lines that make FEAT.
#
# STATIC has 13 coefficients. Its mean is the speaker's if the record has one, as uttInfo's do, or else the recording's.

# Cepstra of the audio, which the workspace's description must call ADC.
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
set meanRemoval {
    if {[info exists arg(STATIC_ONLY)]} return
    if {[info exists arg(MEAN)]} { $fes meansub CENTRED STATIC -mean $arg(MEAN) } else { $fes meansub CENTRED STATIC }
}
set deltas {
    $fes delta D CENTRED -delta 2
    $fes delta DD D -delta 2
    $fes merge FEAT CENTRED D DD
}
set stacking {
    $fes adjacent STACKED CENTRED -delta 4
}
set secondLDA {
    $fes matmul FEAT STACKED $fes:SECOND.data
}

proc setFrontEnd {args} {
    fs setDesc [join [list [readText ../prepare/featdesc] {*}$args] \n]
    openStore
    store clear
}

proc openStore {} {
    FeatureStore store fs FEAT features
}

proc storeCepstrumMatrices {} {
    onAnyUtterance { fs eval [dbase get $utt] }
    fs spectrum POWER ADC 25ms
    [FBMatrix mel] mel -N 26 -p [fs:POWER configure -coeffN] -rate [expr {round(1000 * [fs:ADC configure -samplingRate])}]
    [FMatrix cosine] cosine 13 26 -type 1
    fs FMatrix MEL mel
    fs FMatrix COSINE cosine
}

proc featureSize {} {
    onAnyUtterance { fs eval [dbase get $utt] }
    fs:FEAT configure -coeffN
}

# Find the mean of STATIC for each speaker of these utterances, unless that has been done. Returns the frames' number.
proc findSpeakerMeans {ids} {
    global speakerMean frameCount
    if {[info exists frameCount($ids)]} { return $frameCount($ids) }
    foreach utt $ids {
        if {[catch {speakerOf $utt $utt} speaker] == 0} { lappend utterancesOf($speaker) $utt }
    }
    set speakers [lsort [array names utterancesOf]]
    set means [parallelForeach speaker $speakers {
        FVector mean
        # An utterance that cannot be read is reported by the pass that needs it.
        foreach utt $utterancesOf($speaker) {
            catch { fs eval [list {*}[dbase get $utt] {STATIC_ONLY 1}]; fs meansub UNUSED STATIC -upMean mean }
        }
        list [mean configure -count] [mean puts]
    }]
    set frames 0
    foreach speaker $speakers result $means {
        foreach utt $utterancesOf($speaker) { set speakerMean($utt) [lindex $result 1] }
        set frames [expr {$frames + round([lindex $result 0])}]
    }
    set frameCount($ids) $frames
}

# An utterance's record, with its speaker's mean.
proc uttInfo {utt} {
    list {*}[dbase get $utt] [list MEAN $::speakerMean($utt)]
}

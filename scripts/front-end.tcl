# The front end that models are trained on. The feature description makes STATIC, which is stored. The SpeakerNorm
# "norm" makes FEAT of it in every pass: it removes the speaker's mean, adds context, and applies the transforms.

# Lines that follow the workspace's own description, and make STATIC.
set ownFeature {
    $fes lin STATIC FEAT 1 0
}
set cepstra {
    if {[$fes:ADC configure -samplingRate] > [$fes configure -samplingRate]} { $fes resample ADC ADC }
    $fes spectrum POWER ADC 25ms
    if {[info exists arg(WARP)] && $arg(WARP) != 1} { $fes VTLN POWER POWER $arg(WARP) }
    $fes filterbank BANDS POWER $fes:MEL.data
    $fes log BANDS BANDS 1 1
    $fes matmul STATIC BANDS $fes:COSINE.data
}
set firstLDA {
    $fes matmul STATIC MSC $fes:FIRST.data -cut 13
}

# Wider features, such as neural embeddings, have context enough, and more of it would need more data than there is.
set mostWithDeltas 200
set mostStacked 400

# Give fs the workspace's description alone, and the features that it makes of some utterance.
proc ownDescription {} {
    fs setNorm {}
    fs setDesc @../prepare/featdesc
    tryDescription
}

# Run the description once. The objects that it makes, such as a filterbank, are its own to change in a parallel loop.
proc tryDescription {} {
    set before [info commands]
    onAnyUtterance { fs eval [dbase get $utt] }
    lappend ::descriptionObjects {*}[lmap name [info commands] { if {$name in $before || ![string is wordchar $name]} continue; set name }]
    set ::parallel [list {*}$::loopFlags -scratch $::descriptionObjects]
}

# The workspace's own FEAT if its description defines one, and otherwise the fallback: cepstra or firstLDA.
proc chooseFrontEnd {fallback} {
    ownDescription
    if {[fs index FEAT] >= 0} {
        set ::frontEnd "FEAT of prepare/featdesc, [fs:FEAT configure -coeffN] coefficients"
        setFrontEnd $::ownFeature [fs:FEAT configure -coeffN]
    } elseif {$fallback eq "firstLDA"} {
        set ::frontEnd "13 coefficients of MSC's first LDA, since prepare/featdesc defines no FEAT"
        fs FMatrix FIRST
        fs:FIRST.data bload lda.bmat
        setFrontEnd $::firstLDA 13
    } else {
        if {[fs index ADC] < 0} { error "prepare/featdesc must define FEAT, the feature to train on, or ADC, the audio" }
        set ::frontEnd "13 mel cepstra of ADC, since prepare/featdesc defines no FEAT"
        fs spectrum POWER ADC 25ms
        [FBMatrix mel] mel -N 26 -p [fs:POWER configure -coeffN] -rate [expr {round(1000 * [fs:ADC configure -samplingRate])}]
        [FMatrix cosine] cosine 13 26 -type 1
        fs FMatrix MEL mel
        fs FMatrix COSINE cosine
        setFrontEnd $::cepstra 13
    }
}

proc setFrontEnd {lines coeffN} {
    set description [join [list [readText ../prepare/featdesc] $lines] \n]
    fs setDesc $description
    [SpeakerNorm norm STATIC FEAT] configure -deltaN [expr {3 * $coeffN <= $::mostWithDeltas ? 2 : 0}]
    # One word's mean says more about the word than about its speaker, so it is drawn toward the training data's.
    norm configure -priorN 60
    fs setNorm norm
    openTrainer
    # The store would never use another front end's features, but it would keep them.
    set stamp [checksum [list $description $::opt(featureVersion)]]
    if {![isMarked features/front-end $stamp]} {
        store clear
        writeLines features/front-end $stamp
    }
    if {[catch {onAnyUtterance { trainer eval $utt }} problem]} {
        # If the description works without the store, it is the store's restricted interpreter that stops it.
        onAnyUtterance { fs eval [dbase get $utt] }
        error "prepare/featdesc needs more than its record, its set and files. Run again with -featureVersion 1, and\
            change that value whenever anything else that it uses has changed.\nThe store said: $problem"
    }
}

proc isMarked {file stamp} {
    expr {[file exists $file] && [readList $file] eq $stamp}
}

# How many neighbours on each side are joined to a frame for the second LDA.
proc stackWidth {} {
    if {$::opt(stack) ne ""} { return $::opt(stack) }
    # With under an hour and a half of speech, more than four made more errors.
    set most [expr {$::frameN < 540000 ? 4 : 6}]
    expr {max(0, min($most, ($::mostStacked / [norm.prior configure -n] - 1) / 2))}
}

proc featureSize {} {
    onAnyUtterance { trainer eval $utt }
    fs:FEAT configure -coeffN
}

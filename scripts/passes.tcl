# Passes over the training data.

# Run a body for each utterance, as $utt, on every core. Returns the results of those for which it worked.
# The others are reported once, and listed with the reason in exp/skipped.
proc forUtterances {ids merge body args} {
    global skipped
    if {![array exists skipped] && [file exists skipped]} {
        foreach line [readList skipped] { regexp {^(\S+) (.*)} $line -> utt reason; set skipped($utt) $reason }
    }
    set caught "list \[catch [list $body] outcome\] \$outcome"
    set outcomes [uplevel 1 [list parallelForeach utt $ids -merge $merge {*}$args $caught]]
    set results {}
    set known [array size skipped]
    foreach utt $ids outcome $outcomes {
        lassign $outcome failed result
        if {!$failed} {
            lappend results $result
        } elseif {![info exists skipped($utt)]} {
            set skipped($utt) $result
            puts stderr "skipped $utt: $result"
        }
    }
    if {[array size skipped] > $known} {
        writeLines skipped [lmap each [lsort [array names skipped]] { string cat $each " " $skipped($each) }]
    }
    if {2 * [llength $results] < [llength $ids] || ![llength $ids]} {
        error "only [llength $results] of [llength $ids] utterances could be used; see exp/skipped"
    }
    return $results
}

# forUtterances for a pass that only computes features. Starting workers takes longer than one core needs for a few
# hours of audio.
proc lightPass {ids merge body} {
    tailcall forUtterances $ids $merge $body {*}[expr {[llength $ids] < 3000 ? "-jobs 1" : ""}]
}

# Run a body for the first training utterance for which it works.
proc onAnyUtterance {body} {
    set problem "prepare/trainIDs is empty"
    foreach utt [lrange $::trainIDs 0 99] {
        if {[catch $body problem] == 0} return
    }
    error $problem
}

# Make an utterance current, and fill the path p: evenly, from the corpus's labels, by Viterbi, or from our own labels.
proc fillPath {how utt} {
    store eval [uttInfo $utt]
    if {$how eq "corpus"} { return [readCorpusLabels $utt] }
    makeHMM $utt
    switch $how {
        flat { p flatStart hmm }
        viterbi { p viterbi hmm }
        labels { p bload [ownLabels $utt] -hmm hmm }
        relabel { p viterbi hmm; p bsave [ownLabels $utt] }
    }
}

# The corpus's labels are for the frames of MSC. Cepstra have a longer window, and so may lack the last of those.
proc readCorpusLabels {utt} {
    if {[fs index FIRST] >= 0} { return [p readLabels [corpusLabels $utt] dss] }
    set frameN [fs:FEAT configure -frameN]
    p make sns -to [expr {$frameN - 1}]
    foreach line [readList [corpusLabels $utt]] {
        lassign $line frame model
        if {$frame != $frameN} { p.itemList($frame) add 1 -senoneX [dss index $model] }
    }
}

proc makeHMM {utt} { hmm make [field $utt text] -optWord [system configure -optWord] }
proc corpusLabels {utt} { return ../data/labels/$utt }
proc ownLabels {utt} { return $::labels/[string map {% %25 / %2F} $utt] }

# Write and read our own labels in an empty folder from now on. A step never overwrites the labels that it started
# from, so that it gives the same result when it is run again.
proc newLabels {folder} {
    file delete -force $folder
    mkdir [set ::labels $folder]
}

# One iteration of EM, after which the models grow to so many Gaussians.
proc trainPass {how ids {gaussianN 0}} {
    sns clearAccus
    set costs [forUtterances $ids sns {
        fillPath $how $utt
        list [sns accu p] [p configure -frameN]
    }]
    sns update
    set cost [tcl::mathop::+ {*}[lmap pair $costs { lindex $pair 0 }]]
    set frames [tcl::mathop::+ {*}[lmap pair $costs { lindex $pair 1 }]]
    puts [format "  %-8s %9d frames %7d Gaussians, cost %.3f a frame" $how $frames [cbs configure -gaussianN] [expr {$cost / $frames}]]
    if {$gaussianN} { dss split $gaussianN }
}

# Several passes, over which the models grow evenly to so many Gaussians. The last two only refine them.
proc train {passes ids gaussianN} {
    set start [cbs configure -gaussianN]
    set growing [expr {max(1, [llength $passes] - 2)}]
    set pass 0
    foreach how $passes {
        incr pass
        trainPass $how $ids [expr {$pass > $growing ? 0 : $start + ($gaussianN - $start) * $pass / $growing}]
    }
}

# An even sample of the training utterances with about so many frames.
proc sample {frames} {
    set step [expr {max(1, [findSpeakerMeans $::trainIDs] / max($frames, 1))}]
    set index -1
    lmap utt $::trainIDs { if {[incr index] % $step} continue; set utt }
}

# How large the models should be for the amount of training data.
proc modelSize {what} {
    set frames [findSpeakerMeans $::trainIDs]
    expr {round([switch $what {
        monophoneGaussians { expr {min($frames / 300.0, 2000)} }
        leaves { expr {min(0.56 * $frames ** 0.5, 10000)} }
        gaussians { expr {min(2.4 * $frames ** 0.6, 200000)} }
    }])}
}

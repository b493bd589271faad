# Passes over the training data. Skipped utterances are reported once, and listed with the reason in exp/skipped.

# To be run whenever fs, cbs or hmm has been made anew.
proc openTrainer {} {
    cbs configure -smoothing 30
    FeatureStore store fs FEAT features -version $::opt(featureVersion)
    [Trainer trainer hmm dbase -store store -skip skipped] configure -optWord [system configure -optWord] {*}$::workers
    if {[info exists ::descriptionObjects]} { trainer configure -scratch $::descriptionObjects }
}

# Find the training speakers' means, and how many frames there are.
proc normaliseSpeakers {} {
    set ::frameN [trainer normalise $::trainIDs -prior 1]
}

# Run a body for the first training utterance for which it works.
proc onAnyUtterance {body} {
    set problem "prepare/trainIDs is empty"
    foreach utt [lrange $::trainIDs 0 99] {
        if {[catch $body problem] == 0} return
    }
    error $problem
}

# Write and read our own labels in an empty folder from now on. A step never overwrites the labels that it started
# from, so that it gives the same result when it is run again.
proc newLabels {folder} {
    file delete -force $folder
    LabelStore labels $folder
}

# The ways in which a pass gets its paths, as the trainer's flags.
array set paths {
    flat {-align flat}    viterbi {}    relabel {-save labels}    labels {-labels labels}    corpus {-corpusLabels ../data/labels}
}

# One iteration of EM, after which the models grow to so many Gaussians.
proc trainPass {how ids {gaussianN 0}} {
    lassign [trainer train $ids {*}$::paths($how)] frames cost
    puts [format "  %-8s %9d frames %7d Gaussians, cost %.3f a frame" $how $frames [cbs configure -gaussianN] $cost]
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

# Grow a context tree along the labels. Silence stays whole, and so does the model of unknown words.
proc growTree {ids} {
    set whole [prepareContexts $ids]
    if {[dict index <unk>] >= 0} { lappend whole {*}[phonesOf <unk>] }
    set gain [polyphones grow dst questions -leafN [modelSize leafN] -minCount 50 -exclude $whole]
    puts [format "  %d leaves, gain %.3f a frame" [dss configure -itemN] $gain]
    polyphones destroy
}

proc phonesOf {word} {
    lmap phone [lindex [dict:$word puts] 1] { lindex $phone 0 }
}

# All distributions but those of silence.
proc speechModels {} {
    hmm make [list [system configure -optWord]]
    without [dss:] [lmap state [hmm.stateGraph puts] { lindex $state 0 }]
}

# Those utterances that no pass has skipped.
proc usable {ids} {
    without $ids [lmap each [skipped puts] { lindex $each 0 }]
}

# The usable utterances in batches, each with all those of at most so many speakers, taken evenly from the list.
proc speakerBatches {ids most} {
    set speakers [trainer speakers [usable $ids]]
    lmap batch [dealt [expr {([llength $speakers] + $most - 1) / $most}] $speakers] { concat {*}$batch }
}

# Improve the speakers' fMLLR transforms along the labels. Statistics are held for 100 speakers at a time.
proc adaptSpeakers {ids} {
    # As for a new speaker, there is no transform without five seconds of speech.
    [SignalAdapt fmllr sns] configure -diagonalCount 500
    foreach model [speechModels] { fmllr add $model }
    set gain 0
    set frames 0
    foreach batch [speakerBatches $ids 100] {
        incr frames [set count [lindex [trainer accu $batch fmllr -labels labels] 0]]
        set gain [expr {$gain + $count * [fmllr update]}]
    }
    puts [format "  fMLLR gain %.3f a frame" [expr {$gain / $frames}]]
}

# Count how often the labels have each variant of a word, for the search.
proc weighVariants {ids} {
    dict weighVariants [concat {*}[parallelForeach utt [usable $ids] -skip skipped {*}$::parallel {
        hmm make [field $utt text] -optWord [system configure -optWord]
        labels load $utt p -hmm hmm
        lmap word [p words] { lindex $word 0 }
    }]]
}

# Train the NeuralNet "net" on parts of at most 100,000 frames, and return its name, or nothing if there is to be none.
proc trainNet {ids} {
    set parts [concat {*}[lrepeat [modelSize netPassN] [dealt [expr {1 + $::frameN / 100000}] [usable $ids]]]]
    if {![llength $parts]} return
    NeuralNet net sns
    foreach part $parts {
        trainer accu $part net -labels labels
        set cost [net update [expr {0.005 * (1 - ([incr updateN] - 0.5) / [llength $parts])}]]
    }
    puts [format "  neural net, cross-entropy %.3f a frame" $cost]
    return net
}

# Hand the Gaussians to the system's Adapter, and leave speaker-independent ones in the codebooks for the first pass.
proc makeAdapter {ids net} {
    Adapter adapter sns -picker picker -net $net
    foreach model [speechModels] { adapter add $model }
    sns clearAccus
    trainer accu $ids adapter -labels labels
    adapter update
    system setAdapter adapter
}

# An even sample of the training utterances with about so many frames.
proc sample {frames} {
    everyNth [expr {max(1, $::frameN / max($frames, 1))}] $::trainIDs
}

proc everyNth {n items} {
    lindex [dealt $n $items] 0
}

# The items dealt out in turn to n lists, or to fewer if that would leave any empty.
proc dealt {n items} {
    set lists {}
    set index -1
    foreach item $items { lset lists [expr {[incr index] % $n}] end+1 $item }
    return $lists
}

# How large the models should be for the amount of training data, unless the flag of that name says.
proc modelSize {what} {
    if {$::opt($what) ne ""} { return $::opt($what) }
    expr {round([switch $what {
        monoGaussianN { expr {min($::frameN / 300.0, 2000)} }
        leafN { expr {min(0.56 * $::frameN ** 0.5, 10000)} }
        gaussianN { expr {min(2.4 * $::frameN ** 0.6, 200000)} }
        netPassN { expr {$::frameN < 90000 ? 0 : max(2, min(5, 5e6 / $::frameN))} }
    }])}
}

# What a tree needs before it asks about contexts: the tag WB, a pad phone, and the QuestionSet "questions". Returns the
# phones of silence, which stays whole. The PolyphoneSet "polyphones" is gathered from the utterances that
# are wanted, or else if it is needed to find sets of phones.
proc prepareContexts {{wanted {}}} {
    dict tagBoundaries WB
    set ownSets [lmap set [phonesSet:] { if {[string tolower $set] eq "phones"} continue; set set }]
    if {$wanted eq {} && ![llength $ownSets]} { set wanted $::trainIDs }
    if {$wanted ne {}} { trainer accu $wanted [PolyphoneSet polyphones fs FEAT] -labels labels }
    if {![llength $ownSets]} { polyphones findSets phonesSet }
    [QuestionSet questions phones phonesSet tags] addAll
    foreach side {-1 +1} { questions add "0=WB $side=WB" }
    set silence [phonesOf [system configure -optWord]]
    dst configure -padPhone [phones index [lindex $silence 0]]
    return $silence
}

# What decoding needs besides the models, and the accounts of a test. No test transcript has a part in voc or lm.

# Where tuning starts, and what is used if there is nothing to tune on.
set usualWeights {35 40}

# Make the Vocab voc and the Lm lm, and give the system that model and the whole lexicon.
proc makeLanguageModel {} {
    set source [optional -langmod langmod]
    if {$source eq ""} { set source [optional -text lmtext] }
    if {$source eq ""} {
        writeSentences lmtext $::trainIDs
        set source {-text lmtext}
    }
    lassign $source kind file

    # The dictionary cannot stand in for prepare/vocab, since it has the test transcripts' words too.
    set vocab ../prepare/vocab
    if {![file exists $vocab]} { writeVocabulary [set vocab vocab] dict $kind $file {*}[optional -lexicon lexicon] }
    Vocab voc $vocab -dictionary dict -acousticModel amo

    Lm lm voc
    setWeights [expr {[file exists tuned] ? [readList tuned] : $::usualWeights}]
    set origin [expr {$file eq "lmtext" ? "the training transcripts" : "prepare/[file tail $file]"}]
    if {$kind eq "-langmod"} {
        lm read $file
    } else {
        lm estimate -file $file {*}[given -order lmOrder]
        lm write langmod
    }
    puts "  language model: [lm puts], from $origin"
    system setLm lm
    if {[file exists ../prepare/lexicon]} { system setLexicon ../prepare/lexicon }
}

proc writeSentences {file ids} {
    writeLines $file [lmap {_ text} [transcripts $ids] { if {[string is list $text]} { join $text } else continue }]
}

# Give lm a {weight penalty}, as far as the flags have not.
proc setWeights {pair} {
    foreach setting {-weight -penalty} value $pair flag [list $::opt(lmWeight) $::opt(lmPenalty)] {
        lm configure $setting [expr {$flag eq "" ? $value : $flag}]
    }
}

# The first pass: adapt to the speakers of these utterances. It makes the Search s, for the second.
proc adaptTo {ids} {
    if {[catch {nameObject adapter system.adapter}]} { Adapter adapter sns }
    Search s voc lm
    s.treeFwd configure -maxActive 4000
    parallelForeach utts [trainer speakers $ids] -merge adapter {*}$::parallel {
        s adapt adapter [lmap utt $utts { trainer record $utt }]
    }
}

# Choose lm's weight and penalty by rescoring these utterances' lattices.
proc tuneOn {ids} {
    adaptTo $ids
    # A lattice has only what was nearly best when it was made, so after a long move they are made again.
    foreach attempt {1 2} {
        LatticeSet lattices
        set wordN [tcl::mathop::+ {*}[parallelForeach utt $ids -merge lattices -skip skipped {*}$::parallel {
            set said [voc clean [field $utt text]]
            s treeFwd -eval [trainer record $utt] -adapter adapter
            lattices add $utt $said s.lattice
            llength $said
        }]]
        lassign [bestMove $wordN] distance weight penalty rate
        setWeights [list $weight $penalty]
        if {$distance < 4} break
    }
    puts [format "  weight %g, penalty %g: WER %.2f%% on %d utterances" $weight $penalty $rate [llength $ids]]
}

# The shortest move from lm's settings that comes within three errors of the best, since so few can be chance.
# Returns {steps weight penalty rate}.
proc bestMove {wordN} {
    set weight [lm configure -weight]
    set penalty [lm configure -penalty]
    set steps {-5 -4 -3 -2 -1 0 1 2 3 4 5}
    set weights [expr {$::opt(lmWeight) ne "" ? $weight : [lmap step $steps { expr {max(1, $weight + 5 * $step)} }]}]
    set penalties [expr {$::opt(lmPenalty) ne "" ? $penalty : [lmap step $steps { expr {$penalty + 20 * $step} }]}]
    set tried [lattices tune -lz $weights -lp $penalties]
    lindex [lsort -real -index 0 [lmap each $tried {
        lassign $each lz lp rate
        if {($rate - [lindex $tried 0 2]) * $wordN / 100 > 3.5} continue
        list [expr {hypot(($lz - $weight) / 5, ($lp - $penalty) / 20)}] {*}$each
    }]] 0
}

proc needsHeldOut {} {
    expr {![llength [transcripts $::devIDs]] && ($::opt(lmWeight) eq "" || $::opt(lmPenalty) eq "")}
}

# Training utterances to tune on: a sixth of the speakers, or of the utterances if speakers are few; 10 minutes at most.
proc heldOutIDs {} {
    if {![needsHeldOut]} return
    set groups [trainer speakers [usable $::trainIDs]]
    if {[llength $groups] < 6} { set groups [lmap utt [concat {*}$groups] { list $utt }] }
    set step [expr {max(6, $::frameN / 60000)}]
    concat {*}[everyNth $step [lrange $groups 5 end]]
}

# prepare/langmod may have been estimated from the held-out sentences, so this uses a model of the others instead.
proc tuneOnHeldOut {heldOut others} {
    writeSentences tuning-text [usable $::trainIDs]
    writeVocabulary tuning-vocab dict -text tuning-text
    Lm lm [Vocab voc tuning-vocab -dictionary dict -acousticModel amo]
    writeSentences tuning-text [usable $others]
    lm estimate -file tuning-text
    file delete tuning-text tuning-vocab
    setWeights $::usualWeights
    tuneOn $heldOut
    writeLines tuned [list [lm configure -weight] [lm configure -penalty]]
}

# How many of these utterances are in prepare/trainIDs, under any name.
proc trainedOnN {ids} {
    if {![info exists ::trainChecksums]} { set ::trainChecksums [trainer checksums $::trainIDs STATIC] }
    foreach utt $::trainIDs sum $::trainChecksums { set names($utt) 1; set sums($sum) 1 }
    unset -nocomplain sums()
    llength [lmap utt $ids sum [trainer checksums $ids STATIC] {
        if {![info exists names($utt)] && ![info exists sums($sum)]} continue
    }]
}

# Print what became of the test utterances, and the error rate. The results are an {utterance words} for each that was
# decoded. One that was skipped has no words, so all of its transcript counts as deleted.
proc reportTest {ids results} {
    foreach utt $ids { set heard($utt) {} }
    array set heard [concat {*}$results]
    writeLines hypotheses [lmap utt $ids { join [list $utt {*}$heard($utt)] }]

    WordErrors errors
    set references [transcripts $ids]
    foreach {utt text} $references { errors add $utt [voc clean $text] $heard($utt) }

    set skippedN [expr {[llength $ids] - [llength $results]}]
    set where [expr {$skippedN ? " (see exp/test-skipped; their words count as deleted)" : ""}]
    set unscoredN [expr {[llength $ids] - [llength $references] / 2}]
    puts "  [llength $ids] test utterances: $skippedN skipped$where, $unscoredN with no transcript"
    if {[set count [trainedOnN $ids]]} {
        puts "  $count of them were trained on, so the error rate flatters the system"
    }
    puts [errors puts -vocab voc]
}

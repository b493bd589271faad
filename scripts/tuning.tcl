# The first pass of decoding, and choosing the language model's weight and the word penalty. Neither uses a test transcript.

# Where tuning starts, and what is used if there is nothing to tune on.
set usualWeights {35 40}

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
    s suitBeams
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
        s suitBeams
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
    lattices destroy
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

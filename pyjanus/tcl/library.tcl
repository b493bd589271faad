# Janus's library procs. A script's own definition replaces any of them.

# Fill an array from a list of {key value ...} entries. Older keys go, so that none lingers from the last utterance.
proc makeArray {arrayName entries} {
    upvar 1 $arrayName array
    set pairs [::pyjanus::record $entries]
    array unset array *
    array set array $pairs
}

# Make folders, with their parents. One that exists is left alone.
proc mkdir {args} {
    file mkdir {*}[lsearch -all -inline -not -exact $args -p]
}

# Compute an utterance's features, and fill a path from its label file.
proc readPath {utt db fs file path sns feature} {
    $fs eval [$db get $utt]
    $path readLabels $file $sns.stream(0).distribSet -feature $feature
}

# Return an utterance's record. db is a DBase of utterances, or the stem of two: DB-spk of speakers and DB-utt of
# utterances. Then the speaker's entries come first, so that the utterance's own win.
proc dbaseUttInfo {db spk utt} {
    if {[namespace which $db-utt] eq ""} { return [$db get $utt] }
    list {*}[$db-spk get $spk] {*}[$db-utt get $utt]
}

# Run a body for each utterance of a speaker. With the databases DB-spk and DB-utt they are the speaker's SEGS; with
# one DBase, those whose SPK or SPEAKER, in either case, is this one.
proc foreachSegment {variable db spk body} {
    if {[namespace which $db-utt] ne ""} {
        set utts [::pyjanus::entry [$db-spk get $spk] SEGS segs]
    } else {
        set utts [lmap utt [$db puts] {
            if {[::pyjanus::entry [$db get $utt] SPK spk SPEAKER speaker] ne $spk} continue
            set utt
        }]
        if {![llength $utts]} { error "there is no utterance of speaker \"$spk\" in $db" }
    }
    tailcall foreach $variable $utts $body
}

# Make the HMM for a record's text, compute its features and align them. Return the score.
# The flags are those of "hmm make" and "path viterbi".
proc viterbiUtterance {hmm path uttInfo args} {
    $path viterbi $hmm -eval $uttInfo {*}[::pyjanus::makeHMM $hmm $uttInfo $args]
}

# As viterbiUtterance, by forward-backward.
proc fwdBwdUtterance {hmm path uttInfo args} {
    $path fwdBwd $hmm -eval $uttInfo {*}[::pyjanus::makeHMM $hmm $uttInfo $args]
}

# As viterbiUtterance, but the path is loaded from a file of binary labels.
proc labelUtterance {hmm path uttInfo file args} {
    $path reset
    set others [::pyjanus::makeHMM $hmm $uttInfo $args]
    $hmm.amodelSet.senoneSet.featureSet eval $uttInfo
    $path bload $file -hmm $hmm {*}$others
}

# Make Ibis's objects for a dictionary, a topology tree with its root, a vocabulary file and an ARPA file. Their names end
# in the suffix: phmmSet, lcmSet, rcmSet, svocab, lm, svmap, stree, ltree and spass. Flags set the SVMap.
proc ibisInit {suffix dictionary topoTree root vocabFile lmFile args} {
    PHMMSet phmmSet$suffix $topoTree $root
    LCMSet lcmSet$suffix phmmSet$suffix
    RCMSet rcmSet$suffix phmmSet$suffix
    [SVocab svocab$suffix $dictionary] read $vocabFile
    [LingKS lm$suffix NGramLM] load $lmFile
    SVMap svmap$suffix svocab$suffix lm$suffix
    svmap$suffix configure {*}$args
    svmap$suffix map base
    STree stree$suffix svmap$suffix lcmSet$suffix rcmSet$suffix
    LTree ltree$suffix stree$suffix
    SPass spass$suffix stree$suffix ltree$suffix
}

proc ::pyjanus::entry {entries args} {
    array set record [::pyjanus::record $entries]
    foreach key $args {
        if {[info exists record($key)]} { return $record($key) }
    }
    error "the record has no [join $args { or }]: [string range $entries 0 99]"
}

proc ::pyjanus::makeHMM {hmm uttInfo flags} {
    set own [set others {}]
    foreach {flag value} $flags {
        lappend [expr {$flag in {-optWord -variants} ? "own" : "others"}] $flag $value
    }
    $hmm make [::pyjanus::entry $uttInfo text TEXT] {*}$own
    return $others
}

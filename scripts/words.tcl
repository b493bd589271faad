# What decoding needs besides the models, and the accounts of a test. No test transcript has a part in voc or lm.
source $scripts/tuning.tcl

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

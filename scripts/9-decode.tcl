# Saves a system with its language model and lexicon, and with the weight and the penalty that suit prepare/devIDs.
# Then recognises prepare/testIDs in two passes, writes exp/hypotheses, and scores them.
source [file join [file dirname [info script]] startup.tcl]
source $scripts/words.tcl

puts "decoding"
file delete hypotheses
[SkipList skipped test-skipped] clear
loadSystem viterbi triphones second-lda final
makeLanguageModel
if {[llength [transcripts $devIDs]]} { tuneOn [lmap {utt _} [transcripts $devIDs] { set utt }] }
system save $systemName
if {![llength $testIDs]} {
    puts "there is no prepare/testIDs to decode; the system is in [file join $workspace exp $systemName]"
    return
}

puts "  the system is in [file join $workspace exp $systemName]"
adaptTo $testIDs
reportTest $testIDs [parallelForeach utt $testIDs -skip skipped {*}$parallel {
    s treeFwd -eval [trainer record $utt] -adapter adapter
    list $utt [s.treeFwd.hypoList words]
}]

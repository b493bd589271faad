# Saves a system with its language model and lexicon. Then recognises prepare/testIDs, writes exp/hypotheses, and scores them.
source [file join [file dirname [info script]] startup.tcl]
source $scripts/words.tcl

puts "decoding"
file delete hypotheses
[SkipList skipped test-skipped] clear
loadSystem viterbi triphones final
makeLanguageModel
system save $systemName
if {![llength $testIDs]} {
    puts "there is no prepare/testIDs to decode; the system is in [file join $workspace exp $systemName]"
    return
}

trainer normalise $testIDs
Search s voc lm
reportTest $testIDs [parallelForeach utt $testIDs -skip skipped {*}$parallel {
    trainer eval $utt
    s treeFwd
    list $utt [s.treeFwd.hypoList words]
}]

# Recognises prepare/testIDs with the newest system, writes exp/hypotheses, and scores them.
source [file join [file dirname [info script]] startup.tcl]

if {![llength $testIDs]} { error "there is nothing to decode: prepare/testIDs is missing or empty" }
loadSystem viterbi triphones final
trainer normalise $testIDs

Vocab voc {*}[glob -nocomplain ../prepare/vocab] -dictionary dict -acousticModel amo
Lm lm voc {*}[glob -nocomplain ../prepare/langmod] -weight 35 -penalty 40
if {![file exists ../prepare/langmod]} {
    lm estimate [lmap utt $trainIDs { if {[catch {field $utt text} text]} continue; set text }]
    lm write langmod
}
Search s voc lm

foreach result [parallelForeach utt $testIDs -skip skipped {
    trainer eval $utt
    s treeFwd
    list $utt [s.treeFwd.hypoList words]
}] { set heard([lindex $result 0]) [lindex $result 1] }

# An utterance that was skipped has no words, so all of its reference counts as deleted.
foreach utt $testIDs { append heard($utt) "" }
writeLines hypotheses [lmap utt $testIDs { join [list $utt {*}$heard($utt)] }]

WordErrors errors
foreach utt $testIDs {
    if {[catch {field $utt text} text] == 0} { errors add $utt [voc clean $text] $heard($utt) }
}
puts [errors puts -vocab voc]

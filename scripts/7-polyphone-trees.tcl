# Janus's way to triphones, in place of 7-context-tree.tcl: collects polyphones, trains their weights along exp/labels,
# and clusters them by entropy. Saves exp/triphones and exp/triphone-labels.
source [file join [file dirname [info script]] startup.tcl]

puts "polyphone trees"
loadSystem viterbi
LabelStore labels labels
normaliseSpeakers
set silence [prepareContexts]

# Hang a PTree on every leaf but those of silence, and collect.
foreach phone [phones:] {
    if {$phone in $silence} continue
    foreach root [lindex [tps:[ttree trace ROOT [list $phone]] puts] 1] {
        set leaf [lindex [dst route $root [list $phone]] end]
        if {[dst:$leaf configure -model] < 0} continue
        dst.ptreeSet add $leaf [list $phone] 0 0 -count 0
        dst:$leaf configure -ptree [dst.ptreeSet index $leaf]
    }
}
dst configure -ptreeAdd 1
foreach utt $trainIDs {
    # A transcript that cannot be used is reported by the training pass.
    catch { hmm make [field $utt text] -optWord [system configure -optWord] }
}
dst configure -ptreeAdd 0
puts "  [dss configure -itemN] distributions over [cbs configure -itemN] codebooks"

dss configure -minCount 0
trainPass labels $trainIDs

# Make the best split of any leaf, until there are enough leaves.
proc candidate {leaf} { list $leaf {*}[dst question $leaf -questionSet questions -minCount 50] }
set candidates [lmap leaf [dst.ptreeSet:] { candidate $leaf }]
for {set leafN [cbs configure -itemN]} {$leafN < [modelSize leafN]} {incr leafN} {
    set others [lassign [lsort -real -decreasing -index 2 $candidates] best]
    lassign $best leaf question
    if {$question eq ""} break
    set stem [regsub {\(\d+\)$} $leaf {}]
    set halves [dst split $leaf $question ${stem}([incr made($stem)]) ${stem}([incr made($stem)]) - -minCount 50]
    set candidates [concat $others [lmap half $halves { candidate $half }]]
}
puts "  $leafN leaves"

# The last field of a leaf's line names its model.
newModels 1 [lsort -unique [lmap node [dst:] {
    if {[set model [lindex [dst:$node puts] end 0]] eq "-"} continue
    set model
}]]
file delete 7-context-tree.done
train {labels labels labels} $trainIDs [expr {[modelSize gaussianN] / 3}]
newLabels triphone-labels
trainPass relabel $trainIDs
system save triphones

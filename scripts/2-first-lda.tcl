# First LDA: from the corpus's labels to exp/lda.bmat, with exp/ldaCounts and exp/ldaEigenvalues.
source [file join [file dirname [info script]] startup.tcl]

if {![file isdirectory ../data/labels]} { error "there is no data/labels; with no labels, go on with 3-flat-start.tcl" }
# The initial models are over MSC. If the description makes only FEAT, that stands in for it.
ownDescription
if {[fs index MSC] < 0 && [fs index FEAT] >= 0} {
    fs setDesc [join [list [readText ../prepare/featdesc] {$fes merge MSC FEAT}] \n]
}
LDA lda fs MSC 0
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }

# A longer window than the labels were made for gives a frame less, hence -spare.
parallelForeach utt $trainIDs -merge lda -skip skipped {*}[lightWork $trainIDs] {
    fs eval [dbase get $utt]
    p readLabels ../data/labels/$utt dss -spare 1
    lda accu p
}

lda update
DMatrix A
DMatrix K
A simdiag K lda.matrixT lda.matrixW
[FMatrix B] DMatrix A
B bsave lda.bmat
lda saveCounts ldaCounts

set eigenvalues [lda eigenvalues]
writeLines ldaEigenvalues $eigenvalues

# Fisher's criterion for the space of some of the coefficients: the sum of its eigenvalues, less 1 for each.
proc separation {coefficients} {
    foreach name {T W} {
        DMatrix part$name [lmap i $coefficients { lmap j $coefficients { lda.matrix$name get $i $j } }]
    }
    [DMatrix partA] simdiag [DMatrix partK] partT partW
    set index -1
    tcl::mathop::+ {*}[lmap _ $coefficients { incr index; expr {[partK get $index $index] - 1} }]
}

# Before LDA, the best that can be done in four dimensions is to pick four coefficients; each in turn is the best left.
set picked {}
set before 0
while {[llength $picked] < min(4, [llength $eigenvalues])} {
    set candidates {}
    for {set i 0} {$i < [llength $eigenvalues]} {incr i} {
        if {$i ni $picked} { lappend candidates [list [separation [list {*}$picked $i]] $i] }
    }
    lassign [lindex [lsort -real -index 0 $candidates] end] before best
    lappend picked $best
}
set after [expr {[tcl::mathop::+ {*}[lrange $eigenvalues 0 3]] - [llength $picked]}]

puts "frames       [expr {round([lda configure -count])}]"
puts "classes      [lda configure -itemN]"
puts "eigenvalues  [lmap value [lrange $eigenvalues 0 5] { format %.2f $value }] ..."
puts [format "separation   %.2f before LDA, %.2f after (Fisher's criterion in 4 dimensions)" $before $after]
puts "matrix       [file join $workspace exp lda.bmat]"

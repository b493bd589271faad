# First LDA: from the corpus's labels to exp/lda.bmat, with exp/ldaCounts and exp/ldaEigenvalues.
source [file join [file dirname [info script]] startup.tcl]

if {![file isdirectory ../data/labels]} { error "there is no data/labels; with no labels, go on with 3-flat-start.tcl" }
LDA lda fs MSC 0
foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }

# Starting workers takes longer than one core needs for a few hours of audio.
forUtterances $trainIDs lda {
    fs eval [dbase get $utt]
    p readLabels [corpusLabels $utt] dss
    lda accu p
} {*}[expr {[llength $trainIDs] < 3000 ? "-jobs 1" : ""}]

lda update
DMatrix A
DMatrix K
A simdiag K lda.matrixT lda.matrixW
[FMatrix B] DMatrix A
B bsave lda.bmat
lda saveCounts ldaCounts

set eigenvalues {}
set ratios {}
for {set i 0} {$i < [K configure -m]} {incr i} {
    lappend eigenvalues [K get $i $i]
    lappend ratios [expr {[lda.matrixT get $i $i] / max([lda.matrixW get $i $i], 1e-300)}]
}
writeLines ldaEigenvalues $eigenvalues

# Between-class over within-class variance, along the four best of some directions.
proc separation {ratios} {
    set best [lrange [lsort -real -decreasing $ratios] 0 3]
    format %.2f [expr {[tcl::mathop::+ {*}$best] / [llength $best] - 1}]
}

puts "frames       [expr {round([lda configure -count])}]"
puts "classes      [lda configure -itemN]"
puts "eigenvalues  [lmap value [lrange $eigenvalues 0 5] { format %.2f $value }] ..."
puts "separation   [separation $ratios] before LDA, [separation $eigenvalues] after (between / within classes, 4 best directions)"
puts "matrix       [file join [lindex $argv 0] exp lda.bmat]"

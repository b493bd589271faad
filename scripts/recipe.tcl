# From audio and transcripts to recognised words: pyjanus scripts/recipe.tcl WORKSPACE
#
# Run it again after a kill, and it goes on from the last step that finished.
source [file join [file dirname [info script]] startup.tcl]
source $scripts/1-initial-environment.tcl

# A step's mark holds a checksum of all that training reads, so that a changed input trains again.
set inputs [lmap utt $trainIDs { catch {dbase get $utt} record; set record }]
foreach file [lsort [concat [glob -types f ../prepare/* ../inienv/*] [glob -directory $scripts *.tcl]]] {
    if {[regexp {^(dbase\.|langmod|testIDs|vocab|9-)} [file tail $file]]} continue
    set channel [open $file rb]
    lappend inputs [zlib crc32 [read $channel]]
    close $channel
}
set checksum [zlib crc32 [encoding convertto utf-8 $inputs]]

set steps {3-flat-start flat-start 6-viterbi-training viterbi 7-context-tree triphones 8-second-lda final}
foreach {step result} $steps {
    if {[file exists $step.done] && [readList $step.done] eq $checksum && [file exists $result/system]} {
        puts "$step: done before"
    } else {
        file delete {*}[lmap {later _} [lrange $steps [lsearch $steps $step] end] { string cat $later .done }]
        source $scripts/$step.tcl
        writeLines $step.done $checksum
    }
    set previous $result
}
source $scripts/9-decode.tcl

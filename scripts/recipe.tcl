# From audio and transcripts to recognised words: pyjanus recipe WORKSPACE ?-flag value ...?
#
# Run it again, and it goes on after the last step that finished with the same inputs. -help lists the flags.
source [file join [file dirname [info script]] startup.tcl]
if {$opt(system) ne ""} { error "-system is for a single step; the recipe decodes with the system that it trains" }
source $scripts/words.tcl
source $scripts/1-initial-environment.tcl

# Each step, with what it leaves for the next.
set steps {
    3-flat-start flat-start    6-viterbi-training viterbi    7-context-tree triphones
    8-second-lda second-lda    8-speaker-adaptation final
}
set files [lmap name {phones phonesSet tags trans topoSet topoTree dict featdesc feataccess} { file join ../prepare $name }]
lappend files ../inienv/cbs-desc ../inienv/dss-desc ../inienv/tree-desc
lappend files $scripts/startup.tcl $scripts/front-end.tcl $scripts/passes.tcl $scripts/tuning.tcl
set hasOnlyLabels [expr {![llength [transcripts $trainIDs]] && [file isdirectory ../data/labels]}]
if {$hasOnlyLabels} {
    puts "prepare/trainIDs has no transcripts, so the models are trained along data/labels"
    set steps {2-first-lda lda.bmat 3-k-means k-means 4-train-along-labels along-labels}
    lappend files {*}[lmap utt $trainIDs { string cat ../data/labels/ $utt }]
}

# The stamp stands for all that training reads. The audio counts by its features, so a file's name and time do not.
chooseFrontEnd cepstra
set trainChecksums [trainer checksums $trainIDs STATIC]
set records [lmap utt $trainIDs { catch {dbase get $utt} record; checksum $record }]
set settings [lmap {flag _ _ _} $trainingFlags { list $flag $opt([string range $flag 1 end]) }]
set stamp [checksum [list $trainIDs $records $trainChecksums $settings [needsHeldOut]] -files $files]

foreach {step result} $steps {
    set stamp [checksum $stamp -files [list $scripts/$step.tcl]]
    if {[isMarked $step.done $stamp] && [file exists $result]} {
        puts "$step: done before"
    } else {
        file delete {*}[lmap {later _} [lrange $steps [lsearch $steps $step] end] { string cat $later .done }]
        source $scripts/$step.tcl
        writeLines $step.done $stamp
    }
    set opt(system) $result
}

if {$hasOnlyLabels} {
    puts "there are no words to decode; the system is in [file join $workspace exp $result]"
} else {
    source $scripts/9-decode.tcl
}

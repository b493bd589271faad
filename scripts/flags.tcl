# The command line of the recipe and its steps. Each row is a flag's name, kind, default and help; its value is opt(NAME).

# recipe.tcl trains again when one of these has changed.
set trainingFlags {
    -monoGaussianN  count {}  "Gaussians of the monophone system; by default one for 300 frames, at most 2000"
    -leafN          count {}  "leaves of the context tree; by default 0.56 frames^0.5, at most 10000"
    -gaussianN      count {}  "Gaussians of the final system; by default 2.4 frames^0.6, at most 200000"
    -netPassN       int   {}  "passes of the neural net over the data; by default 5, fewer from 3 hours of speech, and no net under 15 minutes"
    -stack          int   {}  "frames on each side that the second LDA sees; by default 4, or 6 from 90 minutes of speech; fewer for a wide FEAT"
    -ldaDimN        count 40  "dimensions that the second LDA keeps"
    -featureVersion text  {}  "lets prepare/featdesc use all of Tcl; change the text when anything that it uses changes"
}
set otherFlags {
    -lmOrder        count {}  "order of the language model that is estimated if there is no prepare/langmod; by default 2"
    -lmWeight       float {}  "weight of the language model; by default it is tuned, on prepare/devIDs or held-out speakers"
    -lmPenalty      float {}  "cost of each word; by default it is tuned too"
    -system         text  {}  "the folder in exp/ that a single step starts from; by default the one furthest along"
    -jobs           count {}  "number of processes; by default PYJANUS_JOBS, or one for each core"
    -scheduler      text  {}  "address of a Dask cluster to run on, whose workers see the workspace"
}

set usage "usage: pyjanus $argv0 WORKSPACE ?-flag value ...?, where WORKSPACE is a folder that has prepare/,\
    as pyjanus import-corpus makes it"
if {"-help" in $argv || "--help" in $argv} {
    puts "$usage\n\nFlags that change the models:\n[describeFlags $trainingFlags]\n\nOthers:\n[describeFlags $otherFlags]"
    exit
}
if {[catch {array set opt [readFlags $argv [concat $trainingFlags $otherFlags]]} problem]} {
    puts stderr "[string map {{readFlags: } {}} $problem]\n$usage"
    exit 2
}
set workspace [lindex $opt(arguments) 0]
if {[llength $opt(arguments)] != 1 || ![file isdirectory [file join $workspace prepare]]} {
    if {[llength $opt(arguments)] == 1} { puts stderr "there is no folder [file join $workspace prepare]" }
    puts stderr $usage
    exit 2
}

if {$opt(lmOrder) ne "" && [file exists [file join $workspace prepare langmod]]} {
    error "-lmOrder is for an estimated language model, but the workspace has prepare/langmod; remove one of the two"
}

# A command's flag with the value of one of ours, or nothing if that has none.
proc given {flag name} {
    if {$::opt($name) ne ""} { list $flag $::opt($name) }
}

# The flags for every Trainer, and for every parallelForeach. A description may run a program for each utterance.
set workers [concat [given -jobs jobs] [given -scheduler scheduler]]
set loopFlags [list {*}$workers -independent 1]
set parallel $loopFlags

# The same for a loop that only computes features: starting workers takes longer than one core needs for a few hours of audio.
proc lightWork {ids} {
    concat $::parallel [expr {$::workers eq "" && [llength $ids] < 3000 ? "-jobs 1" : ""}]
}

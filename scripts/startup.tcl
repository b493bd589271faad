# What every step starts with. A step is run as: pyjanus scripts/STEP.tcl WORKSPACE
#
# It changes to WORKSPACE/exp, where all results go, and makes the objects of the initial environment.

if {[info exists scripts]} return
if {$argc != 1 || ![file isdirectory [file join [lindex $argv 0] prepare]]} {
    puts stderr "usage: pyjanus $argv0 WORKSPACE, where WORKSPACE is a folder that has prepare/"
    exit 2
}
set scripts [file normalize [file dirname [info script]]]
mkdir [file join [lindex $argv 0] exp]
cd [file join [lindex $argv 0] exp]
source $scripts/front-end.tcl
source $scripts/passes.tcl

# The objects that the files in prepare/ and inienv/ describe, with untrained models.
proc initialEnvironment {} {
    PhonesSet phonesSet
    Tags tags
    if {[file exists ../prepare/phonesSet]} { phonesSet read ../prepare/phonesSet }
    if {[file exists ../prepare/tags]} { tags read ../prepare/tags }
    [FeatureSet fs] setDesc @../prepare/featdesc
    if {[file exists ../prepare/feataccess]} { fs setAccess @../prepare/feataccess }
    [Phones phones] read ../prepare/phones
    [TmSet tms] read ../prepare/trans
    [Dictionary dict phones tags] read ../prepare/dict
    CodebookSet cbs fs
    DistribSet dss cbs
    Tree dst phones phonesSet tags dss
    if {[file exists ../inienv/tree-desc]} {
        cbs read ../inienv/cbs-desc
        dss read ../inienv/dss-desc
        dst read ../inienv/tree-desc
    } else {
        addModels MSC 8 16
    }
    modelsToHMM
}

# Three models for every phone but the pad phone.
proc addModels {feature refN dimN} {
    foreach phone [phones:] {
        if {$phone in {@ pad}} continue
        foreach segment {b m e} { addModel $phone $segment $feature $refN $dimN DIAGONAL cbs dss dst }
    }
}

proc modelsToHMM {} {
    SenoneSet sns [DistribStream stream dss dst] -phones phones -tags tags
    [TopoSet tps sns tms] read ../prepare/topoSet
    [Tree ttree phones phonesSet tags tps] read ../prepare/topoTree
    AModelSet amo ttree ROOT
    HMM hmm dict amo
    System system hmm
}

# Replace the models by untrained ones over FEAT, under the same tree and the same or these names. Each gets a codebook
# of its own.
proc newModels {refN {names ""}} {
    set nodes [lmap node [dst:] { dst:$node puts }]
    set pad [dst configure -padPhone]
    if {$names eq ""} { set names [dss:] }
    set dimN [featureSize]
    CodebookSet cbs fs
    DistribSet dss cbs
    foreach name $names {
        cbs add $name FEAT $refN $dimN DIAGONAL
        dss add $name $name
    }
    Tree dst phones phonesSet tags dss
    foreach node $nodes { dst add {*}$node }
    if {$pad >= 0} { dst configure -padPhone $pad }
    modelsToHMM
    openTrainer
}

# Load the newest of these systems in exp/, under the usual names. recipe.tcl says which by setting "previous".
proc loadSystem {args} {
    set saved [lmap name [expr {[info exists ::previous] ? $::previous : $args}] {
        if {![file exists $name/system]} continue
        list $name [file mtime $name/system]
    }]
    if {![llength $saved]} { error "there is no system in exp/[join $args { or exp/}]; run the step before this one" }
    System system [lindex [lsort -integer -index 1 $saved] end 0] -trust 1
    foreach {name path} {
        hmm system.hmm    dict hmm.dict    amo hmm.amodelSet    sns amo.senoneSet    fs sns.featureSet
        dss sns.stream(0).distribSet    cbs dss.codebookSet    dst sns.stream(0).tree
        phones dst.phones    tags dst.tags    phonesSet dst.phonesSet    ttree amo.tree    tps ttree.modelSet    tms tps.tmSet
    } { nameObject $name $path }
    if {[fs getNorm] eq ""} { error "that system was trained by the scripts of pyjanus 0.1.0; use those, or train it again" }
    nameObject norm [fs getNorm]
    openTrainer
}

# One key of an utterance's record, in either case.
proc field {utt key} {
    makeArray record [dbase get $utt]
    foreach name [list $key [string toupper $key]] {
        if {[info exists record($name)]} { return $record($name) }
    }
    skipUtterance "the record of $utt has no $key"
}

initialEnvironment
[DBase dbase] open ../prepare/dbase.dat ../prepare/dbase.idx -mode r
Path p
SkipList skipped skipped
set trainIDs [readList ../prepare/trainIDs]
set testIDs [expr {[file exists ../prepare/testIDs] ? [readList ../prepare/testIDs] : ""}]

# What every step starts with. A step is run as: pyjanus scripts/STEP.tcl WORKSPACE ?-flag value ...?
#
# It changes to WORKSPACE/exp, where all results go, locks that folder, and makes the objects of the initial environment.

if {[info exists scripts]} return
set scripts [file normalize [file dirname [info script]]]
source $scripts/flags.tcl
mkdir [file join $workspace exp]
cd [file join $workspace exp]
FolderLock lock .
source $scripts/front-end.tcl
source $scripts/passes.tcl

# A step that is run alone replaces its results, so recipe.tcl must not take them for its own.
file delete [file rootname [file tail $argv0]].done

# A flag with one of the workspace's optional files, or nothing if it is not there.
proc optional {flag file} {
    if {[file exists ../prepare/$file]} { list $flag ../prepare/$file }
}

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
    initialModels
    modelsToHMM
}

# Untrained models that take no account of context, and their tree.
proc initialModels {} {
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

# Load a system under the usual names: the one that -system or recipe.tcl names, or else the last of these that exp/ has.
proc loadSystem {args} {
    set names [expr {$::opt(system) eq "" ? $args : [list $::opt(system)]}]
    set ::systemName [lindex [lmap name $names { if {![file exists $name/system]} continue; set name }] end]
    if {$::systemName eq ""} { error "there is no system in exp/[join $names { or exp/}]; run the step before this one" }
    puts "  using [file join $::workspace exp $::systemName]"
    System system $::systemName -trust 1
    foreach {name path} {
        hmm system.hmm    dict hmm.dict    amo hmm.amodelSet    sns amo.senoneSet    fs sns.featureSet
        dss sns.stream(0).distribSet    cbs dss.codebookSet    dst sns.stream(0).tree
        phones dst.phones    tags dst.tags    phonesSet dst.phonesSet    ttree amo.tree    tps ttree.modelSet    tms tps.tmSet
    } { nameObject $name $path }
    if {[fs getNorm] eq ""} { error "that system was trained by the scripts of pyjanus 0.1.0; use those, or train it again" }
    nameObject norm [fs getNorm]
    # Decoding needs no training audio, and a fault of the description is reported where it is used.
    catch tryDescription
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

# The transcripts of those utterances that have one, as utterance and text in turn.
proc transcripts {ids} {
    concat {*}[lmap utt $ids { if {[catch {field $utt text} text] || $text eq ""} continue; list $utt $text }]
}

# The items of a list that another list lacks.
proc without {items others} {
    foreach item $others { set isOther($item) 1 }
    lmap item $items { if {[info exists isOther($item)]} continue; set item }
}

initialEnvironment
[DBase dbase] open ../prepare/dbase.dat ../prepare/dbase.idx -mode r
Path p
SkipList skipped skipped
set trainIDs [readList ../prepare/trainIDs]
foreach name {devIDs testIDs} { set $name [expr {[file exists ../prepare/$name] ? [readList ../prepare/$name] : ""}] }
set devIDs [without $devIDs [concat $trainIDs $testIDs]]

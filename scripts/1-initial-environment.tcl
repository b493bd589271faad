# Writes inienv/: three context-independent models for each phone, and their tree. An existing one is kept.
source [file join [file dirname [info script]] startup.tcl]

if {![file exists ../inienv/tree-desc]} {
    mkdir ../inienv
    cbs write ../inienv/cbs-desc
    dss write ../inienv/dss-desc
    dst write ../inienv/tree-desc
}
foreach phone [phones:] {
    if {$phone ni {@ pad} && [catch {amo get [list [list $phone]]} problem]} {
        error "$problem\nif prepare/phones has changed, delete inienv/ to have it made again"
    }
}
puts "initial environment: [phones configure -itemN] phones, [dss configure -itemN] models, [dict configure -itemN] words"

# Writes inienv/: three context-independent models for each phone, and their tree. An existing one is kept.
source [file join [file dirname [info script]] startup.tcl]

if {![file exists ../inienv/tree-desc]} {
    mkdir ../inienv
    cbs write ../inienv/cbs-desc
    dss write ../inienv/dss-desc
    dst write ../inienv/tree-desc
}
puts "initial environment: [phones configure -itemN] phones, [dss configure -itemN] models, [dict configure -itemN] words"

# What the scripts that stand for one command share: its help, and errors in the words of the command line.

# Run a command on $argv, whose first words are these arguments, and print its result.
proc runCommand {command arguments} {
    set name [file rootname [file tail $::argv0]]
    set usage "usage: pyjanus $name $arguments ?-flag value ...?"
    if {"-help" in $::argv || "--help" in $::argv || "-h" in $::argv} {
        puts [join [list $usage {*}[lrange [split [$command -help] \n] 1 end]] \n]
        return
    }
    set given {}
    set flags {}
    for {set rest $::argv} {[llength $rest]} {} {
        set rest [lassign $rest word]
        if {![regexp {^--?([[:alpha:]].*)} $word -> flag]} {
            lappend given $word
        } else {
            lappend flags -$flag {*}[lrange $rest 0 0]
            set rest [lrange $rest 1 end]
        }
    }
    if {[llength $given] != [llength $arguments]} {
        set missing [lrange $arguments [llength $given] end]
        set problem [expr {
            $missing ne "" ? "missing [join $missing { and }]" : "unexpected argument \"[lindex $given [llength $arguments]]\""
        }]
        puts stderr "pyjanus $name: $problem\n$usage\n-help lists the flags"
        exit 2
    }
    if {[catch {$command {*}$given {*}$flags} result]} {
        puts stderr "pyjanus $name: [regsub "^$command: " $result {}]"
        exit 1
    }
    puts $result
}

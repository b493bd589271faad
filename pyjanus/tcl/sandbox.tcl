# A safe child interpreter for a description. Whatever it lacks goes to Python, which allows or refuses it.

namespace eval ::pyjanus::sandbox {
    variable serves {}
    variable pure {
        append apply array binary break concat continue dict error eval expr for foreach format if incr info join
        lappend lassign lindex linsert list llength lmap lrange lrepeat lreplace lreverse lsearch lset lsort proc regexp
        regsub return scan set split string subst switch tailcall throw unset while
    }
    # With these a description can ask for things of its usual interpreter, and quietly do without them.
    variable probing {catch try global variable upvar uplevel namespace}
    variable repeatable {
        namespace delete ::tcl::clock
        foreach name {rand srand} { rename ::tcl::mathfunc::$name {} }
        rename ::tcl::info::globals globals
        foreach name [info commands ::tcl::info::*] { if {$name ne "::tcl::info::exists"} { rename $name {} } }
        foreach name {info::exists array::exists array::get array::names array::size} {
            rename ::tcl::$name ::tcl::$name-local
            proc ::tcl::$name {name args} [string map [list LOCAL ::tcl::$name-local] {
                if {[string match *::* $name]} { unknown $name }
                tailcall LOCAL $name {*}$args
            }]
        }
        unset {*}[globals]
    }
}

# Making a child costs as much as an utterance's features. So it serves the next run of the same description too,
# unless that run has to be repeatable, and must find nothing that an earlier one left.
proc ::pyjanus::sandbox::run {repeatably definition call} {
    variable child; variable serves
    if {$repeatably || $serves ne $definition} {
        set serves {}
        makeChild $repeatably
        if {!$repeatably} { set serves $definition }
    }
    $child eval $definition
    set result [$child eval $call]
    # "incr ::n" finds no variable and makes one, where the usual interpreter would have had a value.
    if {$repeatably} { foreach name [$child invokehidden globals] { outside ::$name } }
    return $result
}

proc ::pyjanus::sandbox::makeChild {repeatably} {
    variable pure; variable probing; variable repeatable; variable child
    if {[info exists child]} { interp delete $child; unset child }
    set child [interp create -safe]
    set commands [$child eval {info commands}]
    if {$repeatably} { $child eval $repeatable; $child hide globals }
    foreach name $commands {
        if {$name ni $pure && ($repeatably || $name ni $probing)} { $child hide $name }
    }
    $child alias unknown ::pyjanus::sandbox::outside
}

proc ::pyjanus::sandbox::include {text} {
    variable child
    $child eval $text
}

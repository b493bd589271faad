# How parallelForeach finds an item that uses what another item left.
#
# An item may read an outer value, or set a variable and then read it. What one item reads without having set it, no
# other may set. A "usage" is a dict from reads or writes, and a variable's name, to its parts. The part "" is the whole
# variable, and the part "(x)" is the element x of an array.

namespace eval ::pyjanus::loop {
    variable operations {read write unset array} arrayUse read

    # Stop the item. A catch in the body cannot hide this.
    proc refuse {message} {
        set ::pyjanus::loop::problem $message
        error $message
    }

    proc noUsage {} { return {reads {} writes {}} }

    # Add the usage of one item, or of one chunk, to that of the others, which is in a variable of this namespace.
    proc addUsage {othersName usage} {
        namespace upvar ::pyjanus::loop $othersName others
        foreach {kind opposite} {reads writes writes reads} {
            dict for {name parts} [dict get $usage $kind] {
                if {![overlap $parts $others $opposite $name]} continue
                set name [regsub {^::(?!.*::)} $name ""]
                error "the body changes the variable $name and uses the value that it had before, but each worker has\
                    its own copy; return the item's share from the body and combine the results, as in:\
                    set shares \[parallelForeach ...\]. For a temporary, set it or unset -nocomplain it before using\
                    it; for a cache, write -scratch {$name}"
            }
        }
        dict for {kind names} $usage {
            dict for {name parts} $names { dict for {part -} $parts { dict set others $kind $name $part {} } }
        }
    }

    proc overlap {parts usage kind name} {
        if {![dict exists $usage $kind $name]} { return 0 }
        dict for {part -} $parts {
            if {$part eq "" || [has $usage $kind $name $part]} { return 1 }
        }
        return 0
    }

    proc has {usage kind name part} {
        expr {[dict exists $usage $kind $name ""] || [dict exists $usage $kind $name $part]}
    }

    # Watch a variable of the loop's frame, or of a namespace.
    proc watch {name} {
        namespace upvar ::pyjanus::loop operations operations watched watched level level
        if {[info exists watched($name)]} return
        uplevel #$level [list trace add variable $name $operations [list ::pyjanus::loop::touched $name]]
        set watched($name) {}
    }

    proc unwatch {name} {
        namespace upvar ::pyjanus::loop operations operations watched watched level level
        unset -nocomplain watched($name)
        uplevel #$level [list trace remove variable $name $operations [list ::pyjanus::loop::touched $name]]
    }

    # The name under which a variable is watched, given its name in some frame.
    proc watchedName {frame alias} {
        foreach trace [uplevel #$frame [list trace info variable $alias]] {
            if {[string match "::pyjanus::loop::touched *" [lindex $trace 1]]} { return [lindex $trace 1 1] }
        }
    }

    proc touched {name alias element operation} {
        namespace upvar ::pyjanus::loop tracing tracing arrayUse arrayUse
        if {!$tracing} return
        if {$operation eq "read" && $name in {::errorCode ::errorInfo} && [isLibrary [expr {[info level] - 1}]]} return
        if {$operation eq "array"} {
            # Tcl does not say which subcommand this is, so those that read nothing have left word.
            lassign [list $arrayUse read] operation arrayUse
            if {$operation ne "none"} { note $name "" $operation }
            return
        }
        set part [expr {$element eq "" ? "" : "($element)"}]
        if {$part eq "" && $operation ne "read"} {
            # An element's name can be empty too.
            set tracing 0
            if {[uplevel 1 [list array exists $alias]]} { set part () }
            set tracing 1
        }
        note $name $part $operation
    }

    proc touchedElement {name part - - operation} { if {$::pyjanus::loop::tracing} { note $name $part $operation } }

    proc note {name part operation} {
        namespace upvar ::pyjanus::loop itemUsage itemUsage
        if {[has $itemUsage writes $name $part]} return
        dict set itemUsage [expr {$operation eq "read" ? "reads" : "writes"}] $name $part {}
        # For the rest of this item the variable is the body's own, at full speed.
        if {$operation ne "read" && $part eq ""} { unwatch $name }
    }
}

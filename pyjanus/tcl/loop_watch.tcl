# How parallelForeach finds an item that uses what another item left.
#
# An item may read an outer value, or set a variable and then read it. A variable that some item reads without having
# set it must be set by none. The tables "reads" and "writes" go from a variable's name to its elements, where the
# empty element is the whole variable and element x of an array is "(x". The table "own" has the running item's writes.

namespace eval ::pyjanus::loop {
    variable operations {read write unset array} arrayUse read

    # Stop the item. A catch in the body cannot hide this.
    proc refuse {message} {
        variable problem $message
        error $message
    }

    proc carried {name} {
        set name [regsub {^::(?!.*::)} $name ""]
        return "the body changes the variable $name and uses the value that it had before, but each worker has its own\
            copy; return the item's share from the body and combine the results, as in:\
            set shares \[parallelForeach ...\]. For a temporary, set it before using it; for a cache,\
            write -scratch {$name}"
    }

    proc overlaps {table name element} {
        if {![dict exists $table $name]} { return 0 }
        expr {$element eq "" || [dict exists $table $name ""] || [dict exists $table $name $element]}
    }

    proc watch {name} {
        namespace upvar ::pyjanus::loop operations operations armed armed
        if {[info exists armed($name)]} return
        upvar 1 $name variable
        trace add variable variable $operations [list ::pyjanus::loop::touched $name]
        set armed($name) {}
    }

    # The alias is the variable's name in the frame that called the caller.
    proc unwatch {name alias} {
        namespace upvar ::pyjanus::loop operations operations armed armed
        unset -nocomplain armed($name)
        uplevel 2 [list trace remove variable $alias $operations [list ::pyjanus::loop::touched $name]]
    }

    proc touched {name alias element operation} {
        namespace upvar ::pyjanus::loop tracing tracing own own reads reads writes writes arrayUse arrayUse
        if {!$tracing} return
        if {$element ne ""} { set element ($element }
        if {$operation eq "array"} {
            # Tcl does not say which subcommand this is, so those that read nothing have left word.
            lassign [list $arrayUse read] operation arrayUse
            if {$operation eq "none"} return
        }
        if {[dict exists $own $name $element] || [dict exists $own $name ""]} return
        if {$operation eq "read"} {
            dict set reads $name $element {}
            if {[overlaps $writes $name $element]} { variable problem [carried $name] }
            return
        }
        dict set own $name $element {}
        dict set writes $name $element {}
        if {[overlaps $reads $name $element]} { variable problem [carried $name] }
        # For the rest of this item the variable is the body's own, at full speed.
        if {$element eq ""} { unwatch $name $alias }
    }

    proc touchedElement {name element - - operation} { touched $name {} $element $operation }

    # The name under which a variable of the frame that called the caller is watched.
    proc watchedName {alias {up 0}} {
        foreach trace [uplevel 2 [list uplevel $up [list trace info variable $alias]]] {
            if {[string match "::pyjanus::loop::touched *" [lindex $trace 1]]} { return [lindex $trace 1 1] }
        }
    }

    # The built-in commands that use state without firing a variable's traces. Tcl runs the observer before each.
    variable observers {
        updating {append lappend}
        linking {global upvar variable}
        reaching {upvar uplevel}
        settingArray ::tcl::array::set
        unsettingArray ::tcl::array::unset
        listing {::tcl::info::vars ::tcl::info::globals ::tcl::info::locals}
        framing {::tcl::info::level ::tcl::info::frame}
        defining proc
        seeking {
            ::tcl::info::commands ::tcl::info::procs ::tcl::info::args ::tcl::info::body ::tcl::namespace::which
            ::pyjanus::suggest
        }
        seeding ::tcl::mathfunc::srand
        drawing ::tcl::mathfunc::rand
        reading {gets read ::tcl::chan::gets ::tcl::chan::read}
    }

    proc observe {} {
        variable observers
        dict for {observer commands} $observers {
            foreach command $commands { trace add execution $command enter [list ::pyjanus::loop::entering $observer [namespace tail $command]] }
        }
        trace add execution open leave ::pyjanus::loop::opened
        # Tcl 8.6 overruns its stack on a compiled "dict with NAME {}" outside a proc. It compiles no traced command.
        trace add execution ::tcl::dict::with enter {::pyjanus::loop::entering list with}
    }

    # An observer gets the command's own name, such as "set" for "array set", and its arguments.
    proc entering {observer name words -} {
        variable tracing
        set first [expr {[namespace tail [lindex $words 0]] in {array chan info namespace} ? 2 : 1}]
        if {$tracing} { tailcall $observer $name {*}[lrange $words $first end] }
    }

    proc updating {- {name ""} args} { uplevel 1 [list info exists $name] }

    proc settingArray {- {name ""} args} { if {[watchedName $name] ne ""} { variable arrayUse none } }

    proc unsettingArray {- {name ""} {pattern *} args} {
        if {$pattern eq "*" && [watchedName $name] ne ""} { variable arrayUse unset }
    }

    # A link cannot replace a watched variable, and what is done through a link to an element escapes the array's traces.
    proc linking {verb args} {
        namespace upvar ::pyjanus::loop level level prefix prefix
        if {$verb eq "upvar"} {
            if {[llength $args] % 2} { set args [lassign $args up] } else { set up 1 }
            foreach {target -} $args {
                if {![regexp {^([^(]*)\((.*)\)$} $target -> array key] || [set name [watchedName $array $up]] eq ""} continue
                set trace [list $target {read write unset} [list ::pyjanus::loop::touchedElement $name $key]]
                foreach action {remove add} { uplevel 1 [list uplevel $up [list trace $action variable {*}$trace]] }
            }
            set args [lmap {- link} $args { set link }]
        } elseif {$prefix ne ""} {
            return
        }
        if {[info level] - 1 == $level} { foreach link $args { unwatch $prefix$link $link } }
    }

    proc reaching {verb {up 1} args} {
        set isLevel [expr {$verb eq "upvar" ? [llength $args] % 2 == 0 : [regexp {^#?\d+$} $up]}]
        set target [expr {!$isLevel ? [info level] - 2 : [string index $up 0] eq "#" ? [string range $up 1 end] : [info level] - 1 - $up}]
        if {$target > 0 && $target < $::pyjanus::loop::level} {
            refuse "the body reaches into a proc that called the loop's own; link what it needs with upvar before the loop"
        }
    }

    proc framing {verb {target ""} args} {
        if {![string is integer -strict $target]} return
        if {$verb eq "frame" || ($target > 0 ? $target : [info level] - 1 + $target) <= $::pyjanus::loop::level} {
            refuse "a worker does not know the calls that led to the loop; ask for them before it"
        }
    }

    proc listing {verb {pattern *} args} {
        namespace upvar ::pyjanus::loop armed armed level level
        if {[info level] - 1 > $level && ![string match *::* $pattern] && $verb ne "globals"} return
        foreach name [array names armed] {
            if {[string match [namespace tail $pattern] [namespace tail $name]]} { touched $name {} {} read }
        }
    }

    proc defining {- {name ""} args} {
        if {![string match ::* $name]} { set name [within [uplevel 1 {namespace current}] $name] }
        dict set ::pyjanus::loop::defined $name {}
    }

    proc seeking {- args} { dict set ::pyjanus::loop::sought [lindex [list * {*}$args] end] {} }

    proc seeding {args} { variable seeded 1 }

    proc drawing {args} {
        if {$::pyjanus::loop::seeded} return
        refuse "each worker has its own random numbers; call srand in the body first, with a seed made from the item"
    }

    proc reading {args} { if {"stdin" in $args} { refuse "a worker cannot read stdin; read it before the loop" } }

    proc opened {command code channel -} {
        if {$code || [chan pending output $channel] < 0 || ![file isfile [lindex $command 1]]} return
        wrote [file normalize [lindex $command 1]] [regexp {^w|TRUNC} [lindex $command 2]]
    }
}

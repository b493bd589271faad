# How parallelForeach copies variables, and finds a body that hands a value from one item to the next.
#
# An item may read an outer value, or set a variable and then read it. A variable that some item reads without having
# set it must be set by none. The tables "reads" and "writes" go from a variable's name to its elements, where the
# empty element is the whole variable and element x of an array is "(x".

namespace eval ::pyjanus::parallel {
    variable operations {read write unset array} arrayUse read
    variable tclNamespaces {::oo ::tcl ::zlib ::pkg ::msgcat ::pyjanus}
    variable tclVariables {
        ::env ::errorInfo ::errorCode ::auto_index ::auto_execs ::auto_oldpath ::tcl_interactive ::tcl_library
        ::tcl_patchLevel ::tcl_pkgPath ::tcl_platform ::tcl_version ::tcl_wordchars ::tcl_nonwordchars
    }
}

proc ::pyjanus::parallel::namespaces {parent} {
    variable tclNamespaces
    set found [list $parent]
    foreach child [namespace children $parent] {
        if {$child ni $tclNamespaces} { lappend found {*}[namespaces $child] }
    }
    return $found
}

proc ::pyjanus::parallel::describeCommands {stateName namespace} {
    upvar 1 $stateName state
    set prefix [string trimright $namespace :]::
    dict lappend state namespaces $namespace [namespace eval $namespace {namespace export}]
    set commands [list [list namespace path [namespace eval $namespace {namespace path}]]]
    foreach name [info procs $prefix*] {
        if {[namespace origin $name] ne $name} continue
        set parameters [lmap parameter [info args $name] {
            if {[info default $name $parameter value]} { list $parameter $value } else { list $parameter }
        }]
        dict lappend state procs [list $name $parameters [info body $name]]
    }
    foreach name [namespace eval $namespace {namespace import}] {
        lappend commands [list namespace import -force [namespace origin $prefix$name]]
    }
    if {$namespace ne "::" && [namespace ensemble exists $namespace]} {
        set options [dict remove [namespace ensemble configure $namespace] -namespace]
        lappend commands [list namespace ensemble create {*}$options]
    }
    dict lappend state commands [list namespace eval $namespace [join $commands \n]]
}

proc ::pyjanus::parallel::describe {name} {
    upvar 1 $name variable
    if {[array exists variable]} { return [list $name array [array get variable]] }
    if {[info exists variable]} { return [list $name scalar $variable] }
    list $name none {}
}

proc ::pyjanus::parallel::assign {name kind value} {
    upvar 1 $name variable
    if {$kind eq "scalar" && ![catch {set variable $value}]} return
    unset -nocomplain variable
    switch $kind {
        scalar { set variable $value }
        array { array set variable $value }
    }
}

proc ::pyjanus::parallel::overlaps {table name element} {
    if {![dict exists $table $name]} { return 0 }
    expr {$element eq "" || [dict exists $table $name ""] || [dict exists $table $name $element]}
}

proc ::pyjanus::parallel::carried {name} {
    set name [regsub {^::(?!.*::)} $name ""]
    return "the body changes the variable $name and uses the value that it had before, but each worker has its own\
        copy; return the item's share from the body and combine the results, as in:\
        set shares \[parallelForeach ...\]. For a temporary, set it before using it; for a cache,\
        write -scratch {$name}"
}

proc ::pyjanus::parallel::watch {name} {
    namespace upvar ::pyjanus::parallel operations operations armed armed
    if {[info exists armed($name)]} return
    upvar 1 $name variable
    trace add variable variable $operations [list ::pyjanus::parallel::touched $name]
    set armed($name) {}
}

proc ::pyjanus::parallel::unwatch {name alias} {
    namespace upvar ::pyjanus::parallel operations operations armed armed
    unset -nocomplain armed($name)
    uplevel 2 [list trace remove variable $alias $operations [list ::pyjanus::parallel::touched $name]]
}

proc ::pyjanus::parallel::touched {name alias element operation} {
    namespace upvar ::pyjanus::parallel tracing tracing own own reads reads writes writes problem problem arrayUse arrayUse
    if {!$tracing} return
    if {$element ne ""} { set element ($element }
    if {$operation eq "array"} {
        # Tcl does not say which subcommand this is, so those that read nothing have left word.
        lassign [list $arrayUse read] operation arrayUse
        if {$operation eq "none"} return
    }
    if {[dict exists $own $name $element]} return
    if {$operation eq "read"} {
        dict set reads $name $element {}
        if {[overlaps $writes $name $element]} { set problem [carried $name] }
        return
    }
    dict set own $name $element {}
    dict set writes $name $element {}
    if {[overlaps $reads $name $element]} { set problem [carried $name] }
    # For the rest of this item the variable is the body's own, at full speed.
    if {$element eq ""} { unwatch $name $alias }
}

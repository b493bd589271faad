# parallelForeach in the calling interpreter: describe it for the workers, and take in what they report.

# Everything but the objects. A variable is {name kind value}; only a proc's locals have unqualified names.
proc ::pyjanus::parallel::capture {} {
    variable tclVariables
    variable tracing
    variable taken {reads {} writes {}} changes {}
    # In a loop within a loop, copying a variable is not a use of it: see finish.
    lassign [list $tracing 0] wasTracing tracing
    set state [dict create namespace [uplevel 1 {namespace current}] variables {} links {} procs {} commands {}]
    dict set state level [expr {[info level] - 1}]
    dict set state inProc [uplevel 1 {expr {[info level] > 0 && ![::pyjanus::parallel::isNamespaceFrame]}}]
    set names {}
    foreach namespace [namespaces ::] {
        describeCommands state $namespace
        lappend names {*}[info vars [string trimright $namespace :]::*]
    }
    describeCommands state ::tcl::mathfunc
    if {[dict get $state inProc]} { lappend names {*}[uplevel 1 {info vars}] }

    # Tcl does not say what a link leads to, but a trace under one name of a variable shows under the others.
    foreach name $names {
        if {$name in $tclVariables} continue
        foreach trace [uplevel 1 [list trace info variable $name]] {
            set mark [lindex $trace 1]
            if {[string match "list link *" $mark]} {
                dict set state links $name [lindex $mark 2]
            } elseif {![string match ::pyjanus::* $mark]} {
                set traced $name
            }
        }
        if {[dict exists $state links $name]} continue
        dict lappend state variables [uplevel 1 [list ::pyjanus::parallel::describe $name]]
        uplevel 1 [list trace add variable $name unset [list list link $name]]
    }
    foreach name $names { uplevel 1 [list trace remove variable $name unset [list list link $name]] }

    if {[info exists traced]} { error "$traced has a trace, which workers would not run; remove it for the loop" }

    dict set state packages [lmap name [package names] {
        if {[package provide $name] eq ""} continue
        list $name [package provide $name]
    }]
    foreach alias [interp aliases {}] {
        dict lappend state commands [list interp alias {} $alias {} {*}[interp alias {} $alias]]
    }
    dict set state channels {}
    foreach channel [chan names] {
        set writable [expr {[chan pending output $channel] >= 0}]
        if {$writable} { catch {flush $channel} }
        # A standard channel goes by its descriptor while it is diverted.
        if {$channel ni {stdin stdout stderr file0 file1 file2}} { dict set state channels $channel $writable }
    }
    set tracing $wasTracing
    return $state
}

# Only outside a proc does a new variable belong to a namespace.
proc ::pyjanus::parallel::isNamespaceFrame {} {
    uplevel 1 {set pyjanusProbe 1}
    set found [uplevel 1 {namespace which -variable pyjanusProbe}]
    uplevel 1 {unset pyjanusProbe}
    expr {$found ne ""}
}

# One chunk's report. Each worker has checked its own items; here they are checked against those of other chunks.
proc ::pyjanus::parallel::receive {report} {
    variable taken
    variable changes
    foreach {channel text} [dict get $report output] { puts -nonewline $channel $text }
    foreach {kind other} {reads writes writes reads} {
        dict for {name elements} [dict get $report $kind] {
            dict for {element -} $elements {
                if {[overlaps [dict get $taken $other] $name $element]} { error [carried $name] }
                dict set taken $kind $name $element {}
            }
        }
    }
    lappend changes {*}[dict get $report changes]
}

# Leave the caller's variables as foreach would have.
proc ::pyjanus::parallel::finish {} {
    variable taken
    variable changes
    foreach name [dict keys [dict get $taken reads]] { uplevel 1 [list info exists $name] }
    foreach change $changes { uplevel 1 [list ::pyjanus::parallel::assign {*}$change] }
    set changes {}
}

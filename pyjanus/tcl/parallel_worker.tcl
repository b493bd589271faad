# parallelForeach in a worker's interpreter: become like the caller's, then run chunks.

namespace eval ::pyjanus::parallel {
    variable standIns {} seeded 1

    # Uses of state that a variable's traces miss: each command with the proc that an execution trace runs before it.
    variable observed {
        append updating    lappend updating    global linking    upvar linking    variable linking
        ::tcl::array::set settingArray    ::tcl::array::unset unsettingArray
        ::tcl::mathfunc::rand drawing    ::tcl::mathfunc::srand seeding    proc defining
        ::tcl::info::commands seeking    ::tcl::namespace::which seeking    ::pyjanus::suggest seeking
        ::tcl::dict::with uncompiled
    }
    # Tcl 8.6 overruns its stack on a compiled "dict with NAME {}" outside a proc. It compiles no traced command.
    proc uncompiled {args} {}
    proc updating {command -} { uplevel 1 [list info exists [lindex $command 1]] }
    proc settingArray {command -} { useArray [lindex $command end-1] none }
    proc unsettingArray {command -} {
        set words [lrange $command [expr {[lindex $command 1] eq "unset" ? 2 : 1}] end]
        if {[lindex $words 1] in {"" *}} { useArray [lindex $words 0] unset }
    }
    proc useArray {name use} {
        if {[string match *touched* [uplevel 2 [list trace info variable $name]]]} { set ::pyjanus::parallel::arrayUse $use }
    }
    proc seeding {command -} { set ::pyjanus::parallel::seeded 1 }
    proc drawing {command -} {
        if {$::pyjanus::parallel::seeded} return
        error "each worker has its own random numbers; call srand in the body first, with a seed made from the item"
    }
    proc seeking {command -} {
        if {!$::pyjanus::parallel::tracing} return
        set pattern [lindex $command end]
        dict set ::pyjanus::parallel::sought [expr {[string match *commands $pattern] ? "*" : $pattern}] {}
    }
    proc defining {command -} {
        namespace upvar ::pyjanus::parallel tracing tracing defined defined
        set name [lindex $command 1]
        if {![string match ::* $name]} { set name [string trimright [uplevel 1 {namespace current}] :]::$name }
        if {$tracing} { dict set defined $name {} }
    }
    # A link cannot replace a watched variable, and what is done through a link to an element escapes the array's traces.
    proc linking {command -} {
        namespace upvar ::pyjanus::parallel tracing tracing level level prefix prefix
        if {!$tracing} return
        set links [lassign $command verb]
        if {[string match *upvar $verb]} {
            if {[llength $links] % 2} { set links [lassign $links up] } else { set up 1 }
            foreach {target -} $links {
                if {[string index $target end] eq ")"} { catch {uplevel 1 [list uplevel $up [list info exists $target]]} }
            }
            set links [lmap {- link} $links { set link }]
        } elseif {$prefix ne ""} {
            return
        }
        if {[info level] - 1 != $level} return
        foreach link $links { uplevel 1 [list ::pyjanus::parallel::release $prefix$link $link] }
    }
    proc release {name alias} { unwatch $name $alias }
}

proc ::pyjanus::parallel::restore {state variables body scratchNames} {
    variable caller $state loopVariables $variables script $body
    variable observed
    variable tclVariables
    variable scratch [list ::auto_path {*}$tclVariables]
    variable locals {} candidates {}
    foreach name $scratchNames { lappend scratch $name ::$name [dict get $state namespace]::$name }

    foreach entry [dict get $state variables] {
        if {[lindex $entry 0] eq "::auto_path"} { assign {*}$entry }
    }
    foreach package [dict get $state packages] {
        if {[package provide [lindex $package 0]] eq "" && [catch {package require -exact {*}$package}]} {
            package provide {*}$package
        }
    }
    foreach {namespace exports} [dict get $state namespaces] {
        namespace eval $namespace [list namespace export {*}$exports]
    }
    foreach definition [dict get $state procs] {
        lassign $definition name parameters text
        if {[info procs $name] ne "" && [info body $name] eq $text} continue
        proc $name $parameters $text
    }
    foreach command [dict get $state commands] { {*}$command }

    # Tcl cannot watch a variable that has no name yet. These words are only where to look: any other new one is refused.
    foreach word [lsort -unique [split $body " \t\n\r;\[\]{}()\$\""]] {
        if {[string trim $word :] ne ""} { lappend candidates $word ::[string trimleft $word :] }
    }
    foreach entry [dict get $state variables] {
        lassign $entry name kind value
        set entry [list $name $kind [withStandIns $kind $value]]
        if {[string match ::* $name]} { assign {*}$entry } else { lappend locals $entry }
    }
    foreach {command observer} $observed { trace add execution $command enter ::pyjanus::parallel::$observer }
}

# A channel that the caller has open cannot be shared. What the body writes to it is sent back instead.
proc ::pyjanus::parallel::withStandIns {kind value} {
    variable caller
    variable standIns
    if {![dict size [dict get $caller channels]]} { return $value }
    if {$kind eq "array"} { return [dict map {key each} $value { withStandIns scalar $each }] }
    if {![dict exists $caller channels $value]} { return $value }
    if {![dict get $caller channels $value]} { return "$value, which was opened outside parallelForeach" }
    if {![dict exists $standIns $value]} {
        dict set standIns $value [chan create write [list ::pyjanus::parallel::standIn $value]]
        chan configure [dict get $standIns $value] -encoding utf-8 -translation lf
    }
    dict get $standIns $value
}

proc ::pyjanus::parallel::standIn {channel method handle {data ""}} {
    variable output
    switch $method {
        initialize { return {initialize finalize watch write} }
        finalize { set ::pyjanus::parallel::problem "the body closes a channel of the script; close it after the loop" }
        write {
            dict append output $channel $data
            return [string length $data]
        }
    }
}

# Returns {message trace} if an item failed, the report for the caller, and the commands that were looked for.
proc ::pyjanus::parallel::runChunk {items} {
    variable caller
    variable chunk $items
    set namespace [dict get $caller namespace]
    set script ::pyjanus::parallel::runItems
    if {[dict get $caller inProc]} {
        set script [list apply [list {} $script $namespace]]
    } elseif {$namespace ne "::"} {
        set script [list namespace eval $namespace $script]
    }
    for {set level 1} {$level < [dict get $caller level]} {incr level} {
        set script [list apply [list {} [list ::pyjanus::parallel::inOuterFrame $script]]]
    }
    set before [commands]
    set answer [uplevel #0 $script]
    if {[lindex $answer 0] ne "" || [commands] eq $before} { return $answer }
    list [list "the body changes a namespace, an alias, a class or the name of a proc, or leaves a timer, which would\
        be lost with the worker's copy; do that, and any \"package require\", before or after the loop" ""] {} {}
}

proc ::pyjanus::parallel::commands {} {
    set state {}
    foreach namespace [namespaces ::] { describeCommands state $namespace }
    # Any other proc is a description's, or has gone with its item.
    dict set state procs [lmap definition [dict get $::pyjanus::parallel::caller procs] {
        namespace which [lindex $definition 0]
    }]
    foreach alias [interp aliases {}] { dict lappend state commands $alias [interp alias {} $alias] }
    list {*}[lmap part [dict values $state] { lsort $part }] [info class instances oo::class] [after info]
}

# Called from an empty frame that stands for one between the caller's and the global one. Those are not copied.
proc ::pyjanus::parallel::inOuterFrame {script} {
    set answer [uplevel 1 $script]
    set name [lindex [uplevel 1 {info locals}] 0]
    if {$name eq ""} { return $answer }
    list [list "the body sets $name in a proc that called the loop's own; link it with upvar before the loop" ""] {} {}
}

# Called from the frame that stands for the caller's.
proc ::pyjanus::parallel::runItems {} {
    foreach name {caller chunk script loopVariables locals candidates armed} { variable $name }
    variable reads {} writes {} own {} output {} problem "" tracing 0 sought {} defined {} seeded 0 known {} arrays {}
    variable level [expr {[info level] - 1}]
    variable prefix [expr {[dict get $caller inProc] ? "" : "[string trimright [dict get $caller namespace] :]::"}]
    foreach entry $locals { uplevel 1 [list ::pyjanus::parallel::assign {*}$entry] }
    dict for {name target} [dict get $caller links] { uplevel 1 [list upvar 0 $target $name] }
    uplevel 1 [list lassign [lindex $chunk 0] {*}$loopVariables]
    foreach name [uplevel 1 [list ::pyjanus::parallel::newVariables $candidates]] {
        upvar 1 $name outer
        if {[array exists outer]} { dict set arrays $name [array get outer] }
        uplevel 1 [list ::pyjanus::parallel::watch $name]
    }

    foreach item $chunk {
        uplevel 1 [list lassign $item {*}$loopVariables]
        set tracing 1
        set code [catch {uplevel 1 $script} result options]
        set tracing 0
        dropProcs
        if {$problem ne ""} { return [list [list $problem ""] {} {}] }
        if {$code == 1 && ![maySkip $result]} { return [list [list $result [dict get $options -errorinfo]] {} {}] }
        if {$code ni {0 1 4}} { return [list [list [stopped $code] ""] {} {}] }
        itemDone [expr {$code == 1}] $result
        dict for {name -} $own { uplevel 1 [list ::pyjanus::parallel::watch $name] }
        lassign {{} 0} own seeded
    }
    foreach name [uplevel 1 ::pyjanus::parallel::newVariables] {
        if {![uplevel 1 [list info exists $name]]} continue
        return [list [list "the body makes the variable [string trimleft $name :] without naming it, so its use cannot be\
            checked; set it before the loop" ""] {} {}]
    }
    set name [uplevel 1 ::pyjanus::parallel::changedUnseen]
    if {$name ne ""} { return [list [list [carried $name] ""] {} {}] }
    list {} [uplevel 1 ::pyjanus::parallel::report] [dict keys $sought]
}

# An item's procs go when it ends. Those of Tcl's library and of packages, which have their own namespaces, stay.
proc ::pyjanus::parallel::dropProcs {} {
    namespace upvar ::pyjanus::parallel defined defined caller caller problem problem
    lassign [list [dict keys $defined] {}] names defined
    foreach name $names {
        if {![dict exists $caller namespaces ::[string trimleft [namespace qualifiers $name] :]]} continue
        if {[lsearch -exact -index 0 [dict get $caller procs] $name] >= 0} {
            set problem "the body defines the proc $name again, which would be lost; give the body's proc another name"
        }
        catch {rename $name {}}
    }
}

proc ::pyjanus::parallel::stopped {code} {
    if {$code == 3} {
        return "break cannot stop a parallel loop, whose later items may have run; shorten the list, or use continue"
    }
    return "return cannot leave a parallel loop; the value of the body's last command is its result,\
        and continue skips an item"
}

# The variables that the calling frame can reach, and these names, less those that were returned before.
proc ::pyjanus::parallel::newVariables {{names {}}} {
    foreach name {caller known scratch loopVariables} { variable $name }
    set inProc [dict get $caller inProc]
    set prefix [string trimright [dict get $caller namespace] :]::
    if {$inProc} { lappend names {*}[uplevel 1 {info locals}] }
    foreach {namespace -} [dict get $caller namespaces] {
        lappend names {*}[info vars [string trimright $namespace :]::*]
    }
    set found {}
    foreach name [concat $loopVariables $names] {
        set skipped [expr {$name in $loopVariables}]
        if {![string match ::* $name] && (!$inProc || [string match *::* $name])} {
            set existing [uplevel 1 [list namespace which -variable $name]]
            set name [expr {$existing ne "" ? $existing : "$prefix$name"}]
        }
        if {[dict exists $caller links $name]} { set name [dict get $caller links $name] }
        if {[dict exists $known $name]} continue
        dict set known $name {}
        if {$skipped || $name in $scratch} continue
        if {[namespace exists ::[namespace qualifiers $name]]} { lappend found $name }
    }
    return $found
}

# What was set through a link to an element.
proc ::pyjanus::parallel::changedUnseen {} {
    variable arrays
    variable writes
    dict for {name before} $arrays {
        upvar 1 $name array
        if {[array get array] eq $before} continue
        foreach {key value} [array get array] {
            if {[overlaps $writes $name ($key]} continue
            if {![dict exists $before $key] || [dict get $before $key] ne $value} { return $name }
        }
        dict for {key -} $before {
            if {![info exists array($key)] && ![overlaps $writes $name ($key]} { return $name }
        }
    }
}

proc ::pyjanus::parallel::report {} {
    foreach name {reads writes output standIns armed loopVariables} { variable $name }
    set changes [lmap name $loopVariables { uplevel 1 [list ::pyjanus::parallel::describe $name] }]
    dict for {name elements} $writes {
        set parts [lmap element [dict keys $elements] { string cat $name $element ) }]
        if {[dict exists $elements ""]} { set parts [list $name] }
        foreach part $parts { lappend changes [uplevel 1 [list ::pyjanus::parallel::describe $part]] }
    }
    foreach name [array names armed] { unwatch $name $name }
    foreach channel [chan names] {
        if {[chan pending output $channel] > 0} { flush $channel }
    }
    set text [dict map {channel data} $output { encoding convertfrom utf-8 $data }]
    dict create reads $reads writes $writes changes $changes output $text
}

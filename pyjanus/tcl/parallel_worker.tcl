# parallelForeach in a worker's interpreter: become like the caller's, then run chunks.

namespace eval ::pyjanus::parallel {
    variable standIns {}
    variable updaters {\m(?:incr|lappend|append|info\s+exists|dict\s+(?:set|incr|lappend|append))\s+([\w:]+)}
}

# Two commands use a variable's value without telling its traces: append, and lappend where a proc has it compiled.
rename ::lappend ::pyjanus::parallel::tclLappend
interp alias {} ::lappend {} ::pyjanus::parallel::tclLappend
rename ::append ::pyjanus::parallel::tclAppend
proc ::append {name args} {
    uplevel 1 [list info exists $name]
    uplevel 1 [list ::pyjanus::parallel::tclAppend $name {*}$args]
}

proc ::pyjanus::parallel::restore {state variables body scratchNames} {
    variable caller $state loopVariables $variables script $body
    variable updaters
    variable scratch [list ::auto_path ::errorInfo ::errorCode ::auto_index ::auto_execs ::auto_oldpath ::env]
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
    set texts [list $body]
    foreach definition [dict get $state procs] {
        lassign $definition name parameters text
        if {[info procs $name] ne "" && [info body $name] eq $text} continue
        proc $name $parameters $text
        foreach {- found} [regexp -all -inline $updaters $text] { lappend candidates ::[string trimleft $found :] }
        lappend texts $text
    }
    variable linksElements [mayLinkElements [join $texts \n]]
    foreach command [dict get $state commands] { {*}$command }

    # "incr n" makes n if there is none, so any word may be a variable to watch. A link cannot replace a watched one.
    set linked [regexp -all -inline {\w+} [regexp -all -inline {\m(?:global|variable|upvar)\s[^\n;]*} $body]]
    foreach word [lsort -unique [regexp -all -inline {(?:::)?[[:alpha:]_](?:\w|::)*} $body]] {
        if {$word ni $linked} {
            lappend candidates $word
        } elseif {[regexp "\\mglobal\\s\[^\n;\]*\\m$word\\M" $body]} {
            lappend candidates ::$word
        }
    }
    foreach entry [dict get $state variables] {
        lassign $entry name kind value
        set entry [list $name $kind [withStandIns $kind $value]]
        if {[string match ::* $name]} { assign {*}$entry } else { lappend locals $entry }
    }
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
        write {
            dict append output $channel $data
            return [string length $data]
        }
    }
}

# Returns the results, {message trace} if an item failed, and the report for the caller.
proc ::pyjanus::parallel::runChunk {items} {
    variable caller
    variable chunk $items
    set namespace [dict get $caller namespace]
    if {[dict get $caller inProc]} {
        apply [list {} ::pyjanus::parallel::runItems $namespace]
    } elseif {$namespace eq "::"} {
        uplevel #0 ::pyjanus::parallel::runItems
    } else {
        namespace eval $namespace ::pyjanus::parallel::runItems
    }
}

# Called from the frame that stands for the caller's.
proc ::pyjanus::parallel::runItems {} {
    foreach name {caller chunk script loopVariables locals candidates linksElements armed} { variable $name }
    variable results {} reads {} writes {} own {} output {} problem "" tracing 0
    foreach entry $locals { uplevel 1 [list ::pyjanus::parallel::assign {*}$entry] }
    dict for {name target} [dict get $caller links] { uplevel 1 [list upvar #0 $target $name] }
    uplevel 1 [list lassign [lindex $chunk 0] {*}$loopVariables]
    variable known {} arrays {}
    foreach name [uplevel 1 [list ::pyjanus::parallel::newVariables $candidates]] {
        upvar 1 $name outer
        if {$linksElements && [array exists outer]} { dict set arrays $name [array get outer] }
        uplevel 1 [list ::pyjanus::parallel::watch $name]
    }
    set count [llength [uplevel 1 {info vars}]].[llength [info globals]]

    foreach item $chunk {
        uplevel 1 [list lassign $item {*}$loopVariables]
        set tracing 1
        set code [catch {uplevel 1 $script} result options]
        set tracing 0
        if {$problem ne ""} { return [list $results [list $problem ""] {}] }
        switch $code {
            0 { lappend results $result }
            4 { lappend results "" }
            1 { return [list $results [list $result [dict get $options -errorinfo]] {}] }
            default { return [list $results [list [stopped $code] ""] {}] }
        }
        set now [llength [uplevel 1 {info vars}]].[llength [info globals]]
        if {$now ne $count || [llength $results] == [llength $chunk]} {
            set count $now
            uplevel 1 ::pyjanus::parallel::adoptNewVariables
        }
        dict for {name -} $own { uplevel 1 [list ::pyjanus::parallel::watch $name] }
        set own {}
    }
    set name [uplevel 1 ::pyjanus::parallel::changedUnseen]
    if {$name ne ""} { return [list $results [list [carried $name] ""] {}] }
    list $results {} [uplevel 1 ::pyjanus::parallel::report]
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
        if {[dict exists $caller links $name]} {
            set name [dict get $caller links $name]
        } elseif {![string match ::* $name] && (!$inProc || [string match *::* $name])} {
            set existing [uplevel 1 [list namespace which -variable $name]]
            set name [expr {$existing ne "" ? $existing : "$prefix$name"}]
        }
        if {[dict exists $known $name]} continue
        dict set known $name {}
        if {$skipped || $name in $scratch || [string match ::tcl_* $name]} continue
        if {[namespace exists ::[namespace qualifiers $name]]} { lappend found $name }
    }
    return $found
}

# Variables that the last item made.
proc ::pyjanus::parallel::adoptNewVariables {} {
    variable writes
    foreach name [uplevel 1 ::pyjanus::parallel::newVariables] {
        upvar 1 $name variable
        if {[array exists variable]} {
            foreach element [array names variable] { dict set writes $name ($element {} }
        } else {
            dict set writes $name "" {}
        }
        uplevel 1 [list ::pyjanus::parallel::watch $name]
    }
}

# An array's traces miss what is done through an upvar to one of its elements. Looking for that costs a pass over every
# array for each chunk, so first see whether the code has an upvar, and gives an element's name to any such command.
proc ::pyjanus::parallel::mayLinkElements {code} {
    if {![regexp {\mupvar\s} $code]} { return 0 }
    regsub -all {(\$|\m(set|unset|exists|incr|lappend|append)\s+|\.)[\w:]+\(} $code "" others
    regexp {[\w\}]\(} $others
}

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
    }
}

proc ::pyjanus::parallel::report {} {
    foreach name {reads writes output standIns armed} { variable $name }
    set changes {}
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

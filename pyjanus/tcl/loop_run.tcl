# parallelForeach's chunks: a worker runs one and reports on it, and the caller takes the reports in.

namespace eval ::pyjanus::loop {
    proc prepare {description variables body scratchNames} {
        restore $description
        variable loopVariables $variables script $body scratch {} words {}
        foreach name $scratchNames { lappend scratch $name ::$name [dict get $description namespace]::$name }
        # Tcl can watch only a variable that has a name, so every word is watched as one. No result depends on this:
        # a new variable that was not watched is refused.
        foreach word [lsort -unique [split $body " \t\n\r;\[\]{}()\$\""]] {
            if {[string trim $word :] ne ""} { lappend words $word ::[string trimleft $word :] }
        }
        observe
    }

    # Returns the report. An error with the code BODY has the body's own trace after that word.
    proc runChunk {items} {
        variable caller
        set script [list ::pyjanus::loop::runItems $items]
        if {[dict get $caller inProc]} {
            set script [list apply [list {} $script [dict get $caller namespace]]]
        } elseif {[dict get $caller level]} {
            set script [list namespace eval [dict get $caller namespace] $script]
        }
        # Empty frames stand for those between the caller's and the global one.
        for {set level 1} {$level < [dict get $caller level]} {incr level} { set script [list apply [list {} $script]] }
        set before [lasting]
        set report [uplevel #0 $script]
        foreach {what was} $before {- is} [lasting] {
            if {[lsort $is] eq [lsort $was]} continue
            error "the body changes $what, which would be lost with the worker's copy; do that before or after the loop"
        }
        return $report
    }

    # What a chunk must leave as it found it.
    proc lasting {} {
        variable caller
        variable standIns
        list "a namespace, an alias, a trace or a setting of Tcl's, or loads a package" [settings] \
            "the name of a proc" [lmap name [dict keys [dict get $caller procs]] { namespace which $name }] \
            "a channel's settings" [lmap channel [list stdout stderr {*}[dict values $standIns]] { coding $channel }] \
            "the classes" [info class instances oo::class] "the timers" [after info]
    }

    # Called from the frame that stands for the caller's.
    proc runItems {items} {
        foreach name {caller script loopVariables locals words} { variable $name }
        variable reads {} writes {} output {} problem "" sought {} made {} known {} level [expr {[info level] - 1}]
        variable prefix [expr {[dict get $caller inProc] ? "" : [within [dict get $caller namespace] ""]}]
        foreach entry $locals { uplevel 1 [list ::pyjanus::loop::assign {*}$entry] }
        dict for {name target} [dict get $caller links] { uplevel 1 [list upvar 0 $target $name] }
        uplevel 1 [list lassign [lindex $items 0] {*}$loopVariables]
        set unwatched [uplevel 1 [list ::pyjanus::loop::newVariables $words]]

        foreach item $items {
            foreach name $unwatched { uplevel 1 [list ::pyjanus::loop::watch $name] }
            uplevel 1 [list lassign $item {*}$loopVariables]
            variable own {} defined {} seeded 0 tracing 1
            set code [catch {uplevel 1 $script} result options]
            set tracing 0
            dropProcs
            if {$problem ne ""} { error $problem }
            if {$code == 1 && ![maySkip $result]} { throw [list BODY [dict get $options -errorinfo]] $result }
            if {$code == 3} {
                error "break cannot stop a parallel loop, whose later items may have run; shorten the list, or use continue"
            } elseif {$code ni {0 1 4}} {
                error "return cannot leave a parallel loop; the value of the body's last command is its result,\
                    and continue skips an item"
            }
            itemDone [expr {$code == 1}] $result
            set unwatched [dict keys $own]
        }
        foreach name [uplevel 1 ::pyjanus::loop::newVariables] {
            if {![uplevel 1 [list info exists $name]]} continue
            error "the body makes the variable [string trimleft $name :] without naming it, so its use cannot be checked;\
                set it before the loop"
        }
        uplevel 1 ::pyjanus::loop::report
    }

    # An item's procs go when it ends. Those of packages, which have their own namespaces, stay.
    proc dropProcs {} {
        namespace upvar ::pyjanus::loop defined defined caller caller made made
        dict for {name -} $defined {
            if {"::[string trimleft [namespace qualifiers $name] :]" ni [dict get $caller namespaces]} continue
            if {[dict exists $caller procs $name]} {
                refuse "the body defines the proc $name again, which would be lost; give the body's proc another name"
            }
            catch {rename $name {}}
            # One of Tcl's library is loaded again when it is needed.
            if {![info exists ::auto_index([namespace tail $name])]} { dict set made [string trimleft $name :] {} }
        }
    }

    # The variables that the calling frame can reach, and these names, less those that were returned before.
    proc newVariables {{names {}}} {
        foreach name {caller known scratch loopVariables prefix tclVariables} { variable $name }
        if {$prefix eq ""} { lappend names {*}[uplevel 1 {info locals}] }
        lmap name [concat $loopVariables [reachable $names]] {
            set isLoopVariable [expr {$name in $loopVariables}]
            if {![string match ::* $name] && ($prefix ne "" || [string match *::* $name])} {
                set existing [uplevel 1 [list namespace which -variable $name]]
                set name [expr {$existing ne "" ? $existing : [within [dict get $caller namespace] $name]}]
            }
            if {[dict exists $caller links $name]} { set name [dict get $caller links $name] }
            if {[dict exists $known $name]} continue
            dict set known $name {}
            if {$isLoopVariable || $name in $scratch || $name in $tclVariables} continue
            if {![namespace exists ::[namespace qualifiers $name]]} continue
            set name
        }
    }

    proc report {} {
        foreach name {reads writes output armed loopVariables made sought} { variable $name }
        set changed $loopVariables
        dict for {name elements} $writes {
            set parts [lmap element [dict keys $elements] { string cat $name $element ) }]
            lappend changed {*}[expr {[dict exists $elements ""] ? [list $name] : $parts}]
        }
        set changes [lmap name $changed { uplevel 1 [list ::pyjanus::loop::describe $name] }]
        foreach name [array names armed] { unwatch $name $name }
        foreach channel [chan names] { if {[chan pending output $channel] > 0} { flush $channel } }
        dict create reads $reads writes $writes changes $changes made $made sought $sought \
            output [dict map {- bytes} $output { binary encode base64 $bytes }]
    }

    # In the caller. Each worker has checked its own items; here they are checked against those of other chunks.
    proc begin {} { variable taken {reads {} writes {} made {} sought {} changes {}} }

    proc receive {report madeObjects} {
        variable taken
        dict for {channel bytes} [dict get $report output] { writeBytes $channel [binary decode base64 $bytes] }
        foreach {kind other} {reads writes writes reads} {
            dict for {name elements} [dict get $report $kind] {
                dict for {element -} $elements {
                    if {[overlaps [dict get $taken $other] $name $element]} { error [carried $name] }
                    dict set taken $kind $name $element {}
                }
            }
        }
        foreach name [concat $madeObjects [dict keys [dict get $report made]]] { dict set taken made $name {} }
        dict set taken sought [dict merge [dict get $taken sought] [dict get $report sought]]
        dict for {pattern -} [dict get $taken sought] {
            foreach name [dict keys [dict get $taken made] [string trimleft $pattern :]] {
                error "the body makes $name and asks whether it exists, but an item's objects and procs go when it ends;\
                    make it before the loop or in every item, or write -scratch {$name} if it is a cache"
            }
        }
        dict lappend taken changes {*}[dict get $report changes]
    }

    # Leave the caller's variables as foreach would have.
    proc finish {} {
        variable taken
        foreach name [dict keys [dict get $taken reads]] { uplevel 1 [list info exists $name] }
        foreach change [dict get $taken changes] { uplevel 1 [list ::pyjanus::loop::assign {*}$change] }
        begin
    }
}

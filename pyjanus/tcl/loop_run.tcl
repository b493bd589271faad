# parallelForeach's chunks: a worker runs one and reports on it, and the caller takes the reports in.
#
# In a worker, "caller" is what capture said of the calling interpreter, "level" is the frame that stands for the one
# that called the loop, and "tracing" is 1 while the body runs. parallel.py defines itemDone, maySkip and usesFile.

namespace eval ::pyjanus::loop {
    proc prepare {variables body scratchNames} {
        variable caller
        variable level [dict get $caller level] inProc [dict get $caller inProc]
        variable loopVariables $variables script $body scratch {} words {::errorCode ::errorInfo}
        foreach name $scratchNames { lappend scratch $name ::$name [dict get $caller namespace]::$name }
        # Tcl can watch only a variable that has a name, so each word is watched in case it is one. Nothing is concluded
        # from the words: a new variable that was not watched is refused.
        foreach word [lsort -unique [split $body " \t\n\r;\[\]{}()\$\""]] {
            if {[string trim $word :] ne ""} { lappend words $word ::[string trimleft $word :] }
        }
        observe
    }

    # Returns the report. An error with the code BODY has the body's own trace after that word.
    proc runChunk {items} {
        namespace upvar ::pyjanus::loop caller caller level level inProc inProc
        set script [list ::pyjanus::loop::runItems $items]
        if {$inProc} {
            set script [list apply [list {} $script [dict get $caller namespace]]]
        } elseif {$level} {
            set script [list namespace eval [dict get $caller namespace] $script]
        }
        foreach names [lreverse [dict get $caller outerFrames]] {
            set script [list apply [list {} [list ::pyjanus::loop::inOuterFrame $names $script]]]
        }
        set before [lasting]
        set report [uplevel #0 $script]
        set after [lasting]
        foreach what [dict keys [dict merge $before $after]] {
            if {[dict exists $before $what] && [dict exists $after $what]} {
                if {[dict get $before $what] eq [dict get $after $what]} continue
            }
            error "the body changes $what, which would be lost with the worker's copy; do that, and any\
                package require, before or after the loop"
        }
        return $report
    }

    # Called from a frame that stands for one between the caller's and the global one. Its variables are not copied.
    proc inOuterFrame {names script} {
        foreach name $names { uplevel 1 [list trace add variable $name {read write array} ::pyjanus::loop::outOfReach] }
        set report [uplevel 1 $script]
        if {[llength [uplevel 1 {info locals}]]} outOfReach
        return $report
    }

    proc outOfReach {args} {
        refuse "the body reaches into a proc that called the loop's own; link what it needs with upvar before the loop"
    }

    # What a chunk must leave as it found it, each part under its name for a message.
    proc lasting {} {
        namespace upvar ::pyjanus::loop caller caller standIns standIns
        set parts [dict create "the classes" [info class instances oo::class] "the timers" [after info]]
        dict set parts "the child interpreters" [interp slaves]
        dict for {name -} [dict get $caller procs] { dict set parts "the proc $name" [definition $name] }
        foreach channel [list stdout stderr {*}[dict values $standIns]] {
            dict lappend parts "a channel's settings" [coding $channel]
        }
        foreach command [settings] { dict set parts "what \"$command\" sets" {} }
        return $parts
    }

    proc inFrame {args} { uplevel #$::pyjanus::loop::level $args }

    proc runItems {items} {
        foreach name {caller script loopVariables locals words itemUsage defined seeded tracing} { variable $name }
        variable usage [noUsage] output {} problem "" sought {} made {} known {} repeated {} random {}
        foreach entry $locals { inFrame ::pyjanus::loop::assign {*}$entry }
        dict for {name target} [dict get $caller links] { inFrame upvar 0 $target $name }
        inFrame lassign [lindex $items 0] {*}$loopVariables
        set unwatched [newVariables [concat $words [dict values [dict get $caller links]]]]

        set none [noUsage]
        foreach item $items {
            foreach name $unwatched { watch $name }
            uplevel 1 [list lassign $item {*}$loopVariables]
            lassign [list $none {} 0 1] itemUsage defined seeded tracing
            set code [catch {uplevel 1 $script} result options]
            set tracing 0
            if {$defined ne {}} dropProcs
            if {$problem ne ""} { error $problem }
            if {$itemUsage ne $none} { addUsage usage $itemUsage }
            if {$code == 1 && ![maySkip $result]} { throw [list BODY [dict get $options -errorinfo]] $result }
            if {$code == 3} {
                error "break cannot stop a parallel loop, whose later items may have run; shorten the list, or use\
                    continue"
            } elseif {$code ni {0 1 4}} {
                error "return cannot leave a parallel loop; the value of the body's last command is its result,\
                    and continue skips an item"
            }
            itemDone [expr {$code == 1}] $result
            set unwatched [dict keys [dict get $itemUsage writes]]
        }
        set unseen [lmap name [newVariables] { if {![inFrame info exists $name]} continue; string trimleft $name : }]
        if {[llength $unseen]} {
            error "the body makes variables whose use could not be watched: $unseen; set them before the loop"
        }
        report
    }

    # An item's procs go when it ends. Those of packages, which have their own namespaces, stay.
    proc dropProcs {} {
        namespace upvar ::pyjanus::loop defined defined caller caller made made
        dict for {name -} $defined {
            if {[dict exists $caller procs $name]} continue
            if {"::[string trimleft [namespace qualifiers $name] :]" ni [dict get $caller namespaces]} continue
            catch {rename $name {}}
            # One of Tcl's library is loaded again when it is needed.
            if {![info exists ::auto_index([namespace tail $name])]} { dict set made [string trimleft $name :] {} }
        }
    }

    # A variable of the loop's frame by the name that it is watched under. Only a proc's local is unqualified.
    proc qualified {name} {
        namespace upvar ::pyjanus::loop caller caller inProc inProc
        if {[string match ::* $name] || ($inProc && ![string match *::* $name])} { return $name }
        set existing [inFrame namespace which -variable $name]
        expr {$existing ne "" ? $existing : [within [dict get $caller namespace] $name]}
    }

    # The variables that the loop's frame can reach, and these names, less those that were returned before.
    proc newVariables {{names {}}} {
        foreach name {caller known scratch loopVariables tclVariables} { variable $name }
        lmap name [concat $loopVariables [reachable [concat $names [inFrame info locals]]]] {
            set isLoopVariable [expr {$name in $loopVariables}]
            set name [qualified $name]
            if {[dict exists $caller links $name]} { set name [dict get $caller links $name] }
            if {[dict exists $known $name]} continue
            dict set known $name {}
            if {$isLoopVariable || $name in $scratch || $name in $tclVariables} continue
            if {![namespace exists ::[namespace qualifiers $name]]} continue
            set name
        }
    }

    # A command whose effect on the loop's frame is more than a variable's value. Of equal ones, the last counts.
    proc repeatInCaller {args} {
        dict unset ::pyjanus::loop::repeated $args
        dict set ::pyjanus::loop::repeated $args {}
    }

    proc report {} {
        foreach name {usage output watched loopVariables made sought repeated standIns random} { variable $name }
        set changed $loopVariables
        dict for {name parts} [dict get $usage writes] {
            foreach part [expr {[dict exists $parts ""] ? {{}} : [dict keys $parts]}] { lappend changed $name$part }
        }
        set changes [dict keys $repeated]
        foreach name $changed {
            set entry [replaced [inFrame ::pyjanus::loop::describe $name] [lreverse $standIns]]
            lappend changes [list ::pyjanus::loop::assign {*}$entry]
        }
        if {$random ne {}} { lappend changes [list ::pyjanus::loop::draw {*}$random] }
        foreach name [array names watched] { unwatch $name }
        foreach channel [chan names] { if {[chan pending output $channel] > 0} { chan flush $channel } }
        dict create usage $usage changes $changes made $made sought $sought \
            output [dict map {- bytes} $output { binary encode base64 $bytes }]
    }

    # Leave the random numbers where the last item that used them did.
    proc draw {seed count} {
        ::tcl::mathfunc::srand {*}$seed
        while {[incr count -1] >= 0} ::tcl::mathfunc::rand
    }

    # In the caller. Each worker has checked its own items; here they are checked against those of other chunks.
    proc begin {} { variable allUsage [noUsage] allMade {} allSought {} allChanges {} }

    proc receive {report madeObjects} {
        foreach name {allUsage allMade allSought allChanges} { variable $name }
        dict for {channel bytes} [dict get $report output] { writeBytes $channel [binary decode base64 $bytes] }
        addUsage allUsage [dict get $report usage]
        foreach name [concat $madeObjects [dict keys [dict get $report made]]] { dict set allMade $name {} }
        dict for {pattern -} [set allSought [dict merge $allSought [dict get $report sought]]] {
            foreach name [dict keys $allMade [string trimleft $pattern :]] {
                error "the body makes $name and looks for an earlier one, but an item's objects and procs go when it\
                    ends; make it without looking, or before the loop, or write -scratch {$name} if it is a cache"
            }
        }
        lappend allChanges {*}[dict get $report changes]
    }

    # Leave the caller's variables as foreach would have. A loop around this one sees what was read.
    proc finish {} {
        namespace upvar ::pyjanus::loop allUsage allUsage allChanges allChanges
        dict for {name parts} [dict get $allUsage reads] {
            dict for {part -} $parts { uplevel 1 [list info exists $name$part] }
        }
        foreach change $allChanges { uplevel 1 $change }
        begin
    }
}

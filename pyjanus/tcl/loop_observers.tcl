# The built-in commands that use state without firing a variable's traces, and what parallelForeach does before each.
# An observer gets the level of the frame that runs the command, the command's own name, and its arguments.

namespace eval ::pyjanus::loop {
    variable observers {
        unsetting unset
        settingArray ::tcl::array::set
        unsettingArray ::tcl::array::unset
        listing {::tcl::info::vars ::tcl::info::globals ::tcl::info::locals}
        declaring {global variable}
        linking upvar
        framing {::tcl::info::level ::tcl::info::frame}
        entering ::tcl::namespace::eval
        defining proc
        seeking {
            ::tcl::info::commands ::tcl::info::procs ::tcl::info::args ::tcl::info::body ::tcl::namespace::which
            ::pyjanus::suggest
        }
        seeding ::tcl::mathfunc::srand
        drawing ::tcl::mathfunc::rand
        usingChannel {puts gets read ::tcl::chan::puts ::tcl::chan::gets ::tcl::chan::read}
        usingChild interp
        opening open
        sourcing source
        running {exec glob socket}
        reading {
            ::tcl::file::exists ::tcl::file::isfile ::tcl::file::isdirectory ::tcl::file::type ::tcl::file::readable
            ::tcl::file::writable ::tcl::file::executable ::tcl::file::size ::tcl::file::stat ::tcl::file::lstat
            ::tcl::file::mtime ::tcl::file::atime ::tcl::file::attributes ::tcl::file::readlink
        }
        filing {::tcl::file::mkdir ::tcl::file::delete ::tcl::file::copy ::tcl::file::rename ::tcl::file::link}
        uncompiled ::tcl::dict::with
    }

    proc observe {} {
        variable observers
        foreach command {append lappend} { trace add execution $command enter ::pyjanus::loop::updating }
        dict for {observer commands} $observers {
            foreach command $commands {
                trace add execution $command enter [list ::pyjanus::loop::before $observer [namespace tail $command]]
            }
        }
    }

    proc before {observer name words -} {
        if {!$::pyjanus::loop::tracing} return
        set first [expr {[namespace tail [lindex $words 0]] in {array chan dict file info namespace} ? 2 : 1}]
        $observer [expr {[info level] - 1}] $name {*}[lrange $words $first end]
    }

    # Tcl 8.6 overruns its stack on a compiled "dict with NAME {}" outside a proc. It compiles no traced command.
    proc uncompiled {args} {}

    # This one runs for every utterance's access step, so it is called directly.
    proc updating {words -} { uplevel 1 [list info exists [lindex $words 1]] }

    proc unsetting {frame - args} {
        if {[lindex $args 0] ne "-nocomplain"} { foreach name $args { uplevel #$frame [list info exists $name] } }
    }

    proc settingArray {frame - {alias ""} args} {
        if {[set name [watchedName $frame $alias]] eq ""} return
        set ::pyjanus::loop::arrayUse none
        repeatInCaller array set $name {}
    }

    proc unsettingArray {frame - {alias ""} {pattern *} args} {
        if {$pattern eq "*" && [watchedName $frame $alias] ne ""} { set ::pyjanus::loop::arrayUse unset }
    }

    proc listing {frame verb {pattern *} args} {
        namespace upvar ::pyjanus::loop watched watched level level
        if {$frame > $level && ![string match *::* $pattern] && $verb ne "globals"} return
        foreach name [array names watched] {
            if {[string match [namespace tail $pattern] [namespace tail $name]]} { note $name "" read }
        }
    }

    # A link cannot replace a watched variable. One in the loop's own frame outlasts the loop.
    proc declaring {frame verb args} {
        namespace upvar ::pyjanus::loop level level inProc inProc
        if {$frame != $level || !$inProc} return
        foreach name [expr {$verb eq "global" ? $args : [lmap {name -} $args { set name }]}] {
            unwatch [namespace tail $name]
            repeatInCaller $verb $name
        }
    }

    proc linking {frame - args} {
        if {[llength $args] % 2} { set args [lassign $args up] } else { set up 1 }
        set other [expr {[string index $up 0] eq "#" ? [string range $up 1 end] : $frame - $up}]
        foreach {target link} $args {
            if {$frame == $::pyjanus::loop::level} {
                unwatch [qualified $link]
                repeatInCaller upvar $up $target $link
            }
            # What is done through a link to an element escapes the array's traces.
            if {![regexp {^([^(]*)(\(.*\))$} $target -> array part]} continue
            if {[set name [watchedName $other $array]] eq ""} continue
            set trace [list $target {read write unset} [list ::pyjanus::loop::touchedElement $name $part]]
            foreach action {remove add} { uplevel #$other [list trace $action variable {*}$trace] }
        }
    }

    proc framing {frame verb {number ""} args} {
        if {![string is integer -strict $number]} return
        set other [expr {$number > 0 ? $number : $frame + $number}]
        if {$verb eq "frame" || ($other > 0 && $other <= $::pyjanus::loop::level)} {
            refuse "a worker does not know the calls that led to the loop; ask for them before it"
        }
    }

    # There Tcl 8 would take a watched name for a global variable that exists.
    proc entering {frame - {name ""} args} {
        if {![string match ::* $name]} { set name [within [uplevel #$frame {namespace current}] $name] }
        if {$name eq "::" || [isTcls $name]} return
        refuse "the body enters the namespace $name; make it before the loop, and name its variables and procs in full"
    }

    proc defining {frame - {name ""} args} {
        if {![string match ::* $name]} { set name [within [uplevel #$frame {namespace current}] $name] }
        dict set ::pyjanus::loop::defined $name {}
    }

    proc seeking {- - args} { dict set ::pyjanus::loop::sought [lindex [list * {*}$args] end] {} }

    proc seeding {- - args} { lassign [list 1 [list $args 0]] ::pyjanus::loop::seeded ::pyjanus::loop::random }

    proc drawing {args} {
        namespace upvar ::pyjanus::loop seeded seeded random random
        if {$seeded} { return [lset random 1 [expr {[lindex $random 1] + 1}]] }
        refuse "each worker has its own random numbers; call srand in the body first, with a seed made from the item"
    }

    proc usingChannel {- verb args} {
        if {[lindex $args 0] eq "-nonewline"} { set args [lrange $args 1 end] }
        if {$verb eq "puts" && [llength $args] < 2} return
        set channel [lindex $args 0]
        set channels [dict get $::pyjanus::loop::caller channels]
        if {$channel eq "stdin" || [dict exists $channels $channel]} {
            refuse "$channel was opened outside parallelForeach. A body can write to such a channel if a variable has\
                it as its whole value; read it before the loop"
        }
    }

    proc usingChild {- - {verb ""} args} {
        foreach child [dict get $::pyjanus::loop::caller children] {
            if {$child ni $args && $verb ni {children slaves}} continue
            refuse "the workers lack the child interpreter $child; use interp outside the loop"
        }
    }

    # Tcl's own library looks through folders to load its procs and packages, and saves the last error meanwhile.
    proc isLibrary {frame} {
        set proc [expr {$frame ? [string trimleft [lindex [info level $frame] 0] :] : ""}]
        if {$proc eq "unknown"} { return [expr {[::pyjanus::own info body ::unknown] eq $::pyjanus::tclUnknown}] }
        expr {$proc eq $::pyjanus::tclPackageFinder || [isTcls [uplevel #$frame {namespace current}]]}
    }

    proc uses {frame file use} { if {![isLibrary $frame]} { usesFile $file $use } }

    proc opening {frame - {file ""} {access r} args} {
        if {[string index $file 0] eq "|"} { return [running $frame "a pipe"] }
        if {$access in {r rb} || "RDONLY" in $access} { return [uses $frame $file read] }
        uses $frame $file [expr {[string match w* $access] || "TRUNC" in $access ? "overwrite" : "change"}]
    }

    proc sourcing {frame - args} { uses $frame [lindex $args end] read }

    proc reading {frame verb {file ""} args} {
        set isSet [expr {$verb in {mtime atime} ? [llength $args] : [llength $args] > 1}]
        uses $frame $file [expr {$isSet ? "change" : $verb in {exists isfile isdirectory type} ? "look for" : "read"}]
    }

    proc filing {frame verb args} {
        if {$verb eq "mkdir"} { return [foreach folder $args { uses $frame $folder "make folder" }] }
        while {[lindex $args 0] in {-force -- -symbolic -hard}} { set args [lrange $args 1 end] }
        if {$verb in {copy rename} && [::pyjanus::own file isdirectory [set folder [lindex $args end]]]} {
            set args [concat {*}[lmap file [lrange $args 0 end-1] { list $file [file join $folder [file tail $file]] }]]
        }
        set pair [dict get {copy {read change} link {change read} delete {change change} rename {change change}} $verb]
        foreach file $args {
            if {[::pyjanus::own file isdirectory $file]} { return [running $frame "a whole folder's $verb"] }
            uses $frame $file [lindex [set pair [lreverse $pair]] 1]
        }
    }

    proc running {frame name args} {
        foreach channel [dict values $::pyjanus::loop::standIns] {
            if {$channel ni $args && [lsearch -glob $args *>*@$channel] < 0} continue
            refuse "a program cannot write to a channel from before the loop; write puts CHANNEL \[exec ...\]"
        }
        uses $frame $name unseen
    }
}

# The Tcl half of the binding. Scripts never call these procs.

namespace eval ::pyjanus {
    variable channelEncoding utf-8
    variable tclUnknown [info body ::unknown] tclPackageFinder [string trimleft [lindex [package unknown] end] :]
    # Each with its body, which only those that Tcl writes as procs have.
    variable mathFunctions [apply {{} {
        foreach name [info commands ::tcl::mathfunc::*] { dict set bodies $name "" }
        foreach name [info procs ::tcl::mathfunc::*] { dict set bodies $name [info body $name] }
        return $bodies
    }}]
    namespace eval loop { variable tracing 0 }
}

# On a terminal Tcl would add carriage returns, which then show in diverted output.
catch {chan configure stdout -translation lf}
catch {chan configure stderr -translation lf}

# Access paths become commands on first use. Anything else is still Tcl's own business.
proc ::pyjanus::unknown {name args} {
    set prefix [::pyjanus::bindPath $name]
    if {[llength $prefix]} { tailcall {*}$prefix {*}$args }
    try {
        uplevel 1 [list ::unknown $name {*}$args]
    } trap [list TCL LOOKUP COMMAND $name] {message options} {
        return -code error -errorcode [dict get $options -errorcode] $message[::pyjanus::suggest $name]
    }
}
namespace unknown ::pyjanus::unknown

# The binding's own uses of commands that a parallel loop observes in its body.
proc ::pyjanus::own {args} {
    lassign [list $::pyjanus::loop::tracing 0] before ::pyjanus::loop::tracing
    try { uplevel #0 $args } finally { set ::pyjanus::loop::tracing $before }
}

# The file and line of the innermost running command that came from a file.
proc ::pyjanus::location {} {
    for {set level [expr {[info frame] - 1}]} {$level > 0} {incr level -1} {
        set frame [info frame $level]
        if {[dict exists $frame file]} { return [list [dict get $frame file] [dict get $frame line]] }
    }
}

# The file and line at which a proc's body starts, unless it is one of Tcl's own.
proc ::pyjanus::definition {name} {
    set trace $::errorInfo
    if {[catch {::tcl::unsupported::getbytecode proc ::[string trimleft $name :]} code]} {
        set ::errorInfo $trace
        return
    }
    if {[dict exists $code sourcefile] && [string first [file normalize [info library]] [dict get $code sourcefile]]} {
        list [dict get $code sourcefile] [dict get $code initiallinenumber]
    }
}

# The proc, if it no longer has this body; or else a math function whose place a proc has taken.
proc ::pyjanus::redefined {proc body} {
    variable mathFunctions
    if {[info body ::$proc] ne $body} { return $proc }
    foreach name [info procs ::tcl::mathfunc::*] {
        if {[dict exists $mathFunctions $name] && [dict get $mathFunctions $name] ne [info body $name]} { return $name }
    }
}

# Ctrl-C also ends the program that exec waits for. A visit to Python then stops the script before its next command.
# An execution trace would not do: Tcl forgets a cancellation that arrives during one.
rename ::exec ::pyjanus::tclExec
namespace eval ::pyjanus::wrapped {
    namespace export exec
    proc exec {args} {
        set code [catch {::pyjanus::tclExec {*}$args} result options]
        ::pyjanus::notice
        return -code $code -errorcode [expr {$code ? [dict get $options -errorcode] : "NONE"}] $result
    }
}
namespace import ::pyjanus::wrapped::exec

# An object named "dict" shares the command with Tcl's ensemble, which Tcl's own library needs.
proc ::pyjanus::shareDict {shared} {
    namespace ensemble configure ::dict -prefixes [expr {!$shared}] -unknown [expr {$shared ? "::pyjanus::dictUnknown" : ""}]
}

proc ::pyjanus::dictUnknown {ensemble word args} {
    set map [namespace ensemble configure $ensemble -map]
    set own [::tcl::prefix match -error {} [dict keys $map] $word]
    if {$own ne "" && ![::pyjanus::hasMethod dict $word]} { return [dict get $map $own] }
    list ::pyjanus::call dict $word
}

proc ::pyjanus::setEncoding {name} {
    variable channelEncoding $name
    foreach channel {stdin stdout stderr} { catch {chan configure $channel -encoding $name} }
    if {$name ne "utf-8" && [info commands ::pyjanus::tclSource] eq ""} {
        # "encoding system" would change how file names are spelt as well.
        trace add execution ::open leave ::pyjanus::opened
        rename ::source ::pyjanus::tclSource
        proc ::source {args} {
            if {[llength $args] == 1} { set args [list -encoding $::pyjanus::channelEncoding {*}$args] }
            tailcall ::pyjanus::tclSource {*}$args
        }
    }
}

proc ::pyjanus::isEncodingError {} {
    expr {[info exists ::errorCode] && [string match "POSIX EILSEQ *" $::errorCode]}
}

proc ::pyjanus::opened {command code channel operation} {
    if {$code == 0 && [chan configure $channel -encoding] eq "utf-8"} {
        chan configure $channel -encoding $::pyjanus::channelEncoding
    }
}

# Send a standard channel to Python's stream of that name, until release. Returns the name that it has meanwhile.
proc ::pyjanus::divert {channel} {
    if {![catch {chan push $channel [list ::pyjanus::diverted $channel]} name]} { return $name }
}

proc ::pyjanus::diverted {channel method handle {data ""}} {
    switch $method {
        initialize { return {initialize finalize write} }
        write { ::pyjanus::write $channel $data }
    }
}

proc ::pyjanus::release {diverted} {
    foreach channel {stdout stderr} {
        catch {flush $channel}
        if {$channel in $diverted} { catch {chan pop $channel} }
    }
}

# Tcl is never finalised, so nothing else would save what a script left in an open file.
proc ::pyjanus::closeChannels {shared} {
    set problems {}
    foreach channel [chan names] {
        if {$channel in $shared} continue
        if {[chan pending output $channel] < 0} {
            # Do not wait for a program whose output nobody will read.
            catch {chan configure $channel -blocking 0}
        } elseif {[catch {chan configure $channel -blocking 1; flush $channel} message]} {
            lappend problems $message
        }
        catch {close $channel}
    }
    if {[llength $problems]} { error [join $problems "; "] }
}

# How parallelForeach copies an interpreter: "capture" describes the caller's, and "restore" makes a new one like it.
# The objects travel apart, as pickles.

namespace eval ::pyjanus::loop {
    variable tclNamespaces {::oo ::tcl ::zlib ::pkg ::msgcat ::pyjanus}
    variable tclVariables {
        ::env ::errorInfo ::errorCode ::auto_index ::auto_execs ::auto_oldpath ::tcl_interactive ::tcl_library
        ::tcl_patchLevel ::tcl_pkgPath ::tcl_platform ::tcl_version ::tcl_wordchars ::tcl_nonwordchars
    }
    variable standIns {}

    # Called from the frame that called the loop.
    proc capture {} {
        variable tracing
        # In a loop within a loop, copying a variable is not a use of it: see finish.
        lassign [list $tracing 0] wasTracing tracing
        try {
            set caller [dict create namespace [uplevel 1 {namespace current}] level [expr {[info level] - 1}]]
            dict set caller inProc [uplevel 1 ::pyjanus::loop::isProcFrame]
            set names [reachable [expr {[dict get $caller inProc] ? [uplevel 1 {info vars}] : ""}]]
            dict merge $caller [uplevel 1 [list ::pyjanus::loop::variables $names]] [dict create \
                namespaces [namespaces] procs [procs] settings [settings] packages [packages] channels [channels]]
        } finally {
            set tracing $wasTracing
        }
    }

    proc restore {description} {
        variable caller $description locals {}
        # The packages are found along auto_path.
        assign {*}[lsearch -inline -exact -index 0 [dict get $caller variables] ::auto_path]
        foreach {name version} [dict get $caller packages] {
            if {[package provide $name] eq "" && [catch {package require -exact $name $version}]} {
                package provide $name $version
            }
        }
        foreach namespace [dict get $caller namespaces] { namespace eval $namespace {} }
        dict for {name definition} [dict get $caller procs] { proc $name {*}$definition }
        foreach entry [dict get $caller variables] {
            lset entry 2 [withStandIns {*}[lrange $entry 1 2]]
            if {[string match ::* [lindex $entry 0]]} { assign {*}$entry } else { lappend locals $entry }
        }
        foreach command [dict get $caller settings] { {*}$command }
    }

    # Only outside a proc does a new variable belong to a namespace.
    proc isProcFrame {} {
        uplevel 1 {set pyjanusProbe 1}
        set found [uplevel 1 {namespace which -variable pyjanusProbe}]
        uplevel 1 {unset pyjanusProbe}
        expr {$found eq ""}
    }

    proc namespaces {{parent ::}} {
        variable tclNamespaces
        concat [list $parent] {*}[lmap child [namespace children $parent] {
            if {$child in $tclNamespaces} continue
            namespaces $child
        }]
    }

    proc within {namespace name} { return [string trimright $namespace :]::$name }

    # The script's variables in all namespaces, then these locals. Only a local's name is unqualified.
    proc reachable {locals} {
        variable tclVariables
        lmap name [concat {*}[lmap namespace [namespaces] { info vars [within $namespace *] }] $locals] {
            if {$name in $tclVariables} continue
            set name
        }
    }

    # Each variable as {name kind value}, and each further name of one as a link.
    # Tcl does not say what a link leads to, but a trace under one name of a variable shows under the others.
    proc variables {names} {
        lassign {} variables links problem
        foreach name $names {
            upvar 1 $name variable
            if {[set first [mark [trace info variable variable] problem $name]] ne ""} {
                dict set links $name $first
                continue
            }
            lappend variables [uplevel 1 [list ::pyjanus::loop::describe $name]]
            trace add variable variable unset [list list first $name]
        }
        foreach name $names {
            upvar 1 $name variable
            foreach key [array names variable] {
                if {[set link [mark [trace info variable variable($key)] problem $name\($key)]] eq ""} continue
                set problem "$link is a link to $name\($key), which cannot be copied; link the whole array instead"
            }
        }
        foreach name $names { uplevel 1 [list trace remove variable $name unset [list list first $name]] }
        if {$problem ne ""} { error $problem }
        dict create variables $variables links $links
    }

    # The name under which a variable with these traces was first seen. A script's own trace is a problem.
    proc mark {traces problemName name} {
        upvar 1 $problemName problem
        set first ""
        foreach trace $traces {
            switch -glob -- [lindex $trace 1] {
                "list first *" { set first [lindex $trace 1 2] }
                ::pyjanus::* {}
                default { set problem "$name has a trace, which workers would not run; remove it for the loop" }
            }
        }
        return $first
    }

    proc describe {name} {
        upvar 1 $name variable
        if {[array exists variable]} { return [list $name array [array get variable]] }
        if {[info exists variable]} { return [list $name scalar $variable] }
        list $name none {}
    }

    proc assign {name kind value} {
        upvar 1 $name variable
        if {$kind eq "scalar" && ![catch {set variable $value}]} return
        unset -nocomplain variable
        switch $kind {
            scalar { set variable $value }
            array { array set variable $value }
        }
    }

    # Each proc's name, with its parameters and its body.
    proc procs {} {
        set procs {}
        foreach namespace [list {*}[namespaces] ::tcl::mathfunc] {
            foreach name [info procs [within $namespace *]] {
                if {[namespace origin $name] ne $name} continue
                dict set procs $name [list [lmap parameter [info args $name] {
                    if {[info default $name $parameter value]} { list $parameter $value } else { list $parameter }
                }] [info body $name]]
            }
        }
        return $procs
    }

    # The rest of the interpreter's state, as the commands that set it.
    proc settings {} {
        lassign {} exports commands traces
        foreach namespace [namespaces] {
            set in [list namespace eval $namespace]
            lappend exports [list {*}$in [list namespace export {*}[{*}$in {namespace export}]]]
            foreach setting {path unknown} { lappend commands [list {*}$in [list namespace $setting [{*}$in namespace $setting]]] }
            foreach name [{*}$in {namespace import}] {
                lappend commands [list {*}$in [list namespace import -force [namespace origin [within $namespace $name]]]]
            }
            if {$namespace ne "::" && [namespace ensemble exists $namespace]} {
                set options [dict remove [namespace ensemble configure $namespace] -namespace]
                lappend commands [list {*}$in [list namespace ensemble create {*}$options]]
            }
            foreach name [info commands [within $namespace *]] {
                foreach trace [lreverse [trace info execution $name]] {
                    if {![string match ::pyjanus::* [lindex $trace 1]]} { lappend traces [list trace add execution $name {*}$trace] }
                }
            }
        }
        foreach alias [interp aliases {}] { lappend commands [list interp alias {} $alias {} {*}[interp alias {} $alias]] }
        lappend commands [list encoding system [encoding system]] [list info script [info script]]
        lappend commands [list interp recursionlimit {} [interp recursionlimit {}]]
        concat $exports $commands $traces
    }

    proc packages {} {
        concat {*}[lmap name [package names] { if {[package provide $name] eq ""} continue; list $name [package provide $name] }]
    }

    # The script's own channels, each with how it turns text into bytes, or with nothing if it is only read.
    proc channels {} {
        set channels {}
        foreach channel [chan names] {
            set writable [expr {[chan pending output $channel] >= 0}]
            if {$writable} { catch {flush $channel} }
            # A standard channel goes by its descriptor while it is diverted.
            if {$channel in {stdin stdout stderr file0 file1 file2}} continue
            dict set channels $channel [expr {$writable ? [coding $channel] : ""}]
        }
        return $channels
    }

    proc coding {channel} {
        list -translation [lindex [chan configure $channel -translation] end] -encoding [chan configure $channel -encoding]
    }

    # A channel that the caller has open cannot be shared. The bytes that the body writes to it are sent back instead.
    proc withStandIns {kind value} {
        variable caller
        variable standIns
        if {![dict size [dict get $caller channels]]} { return $value }
        if {$kind eq "array"} { return [dict map {key each} $value { withStandIns scalar $each }] }
        if {![dict exists $caller channels $value]} { return $value }
        if {[dict get $caller channels $value] eq ""} { return "$value, which was opened outside parallelForeach" }
        if {![dict exists $standIns $value]} {
            dict set standIns $value [chan create write [list ::pyjanus::loop::standIn $value]]
            chan configure [dict get $standIns $value] {*}[dict get $caller channels $value]
        }
        dict get $standIns $value
    }

    proc standIn {channel method handle args} {
        variable output
        switch $method {
            initialize { return {initialize finalize watch write seek} }
            finalize { variable problem "the body closes a channel of the script; close it after the loop" }
            seek { refuse "the body can only write to a channel of the script; use seek and tell outside the loop" }
            write {
                dict append output $channel [lindex $args 0]
                string length [lindex $args 0]
            }
        }
    }

    proc writeBytes {channel bytes} {
        set options [chan configure $channel]
        chan configure $channel -translation binary
        puts -nonewline $channel $bytes
        foreach option {-translation -encoding -eofchar} { chan configure $channel $option [dict get $options $option] }
    }
}

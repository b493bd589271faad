# How parallelForeach copies an interpreter: "capture" describes the caller's, and "restore" makes a new one like it.
# The objects travel apart, as pickles.

namespace eval ::pyjanus::loop {
    variable tclNamespaces {::oo ::tcl ::zlib ::pkg ::msgcat ::pyjanus}
    variable tclVariables {
        ::env ::auto_index ::auto_execs ::auto_oldpath ::tcl_interactive ::tcl_library ::tcl_patchLevel
        ::tcl_pkgPath ::tcl_platform ::tcl_version ::tcl_wordchars ::tcl_nonwordchars
    }

    # Called from the frame that called the loop. A description's copy is not strict: it does without traces and messages.
    proc capture {{strict 1}} {
        variable isStrict $strict
        variable tracing
        # In a loop within a loop, copying a variable is not a use of it: see finish.
        lassign [list $tracing 0] wasTracing tracing
        try {
            set caller [dict create namespace [uplevel 1 {namespace current}] level [expr {[info level] - 1}]]
            dict set caller outerFrames {}
            dict set caller inProc [uplevel 1 ::pyjanus::loop::isProcFrame]
            set names [reachable {}]
            if {[dict get $caller inProc]} { set names [uplevel 1 ::pyjanus::loop::reachableFromProc] }
            foreach part {namespaces procs settings packages channels} { dict set caller $part [$part] }
            for {set frame 1} {$frame < [dict get $caller level]} {incr frame} {
                dict lappend caller outerFrames [uplevel #$frame {info vars}]
            }
            dict set caller libraries [info loaded {}]
            dict set caller children [interp slaves]
            dict merge $caller [uplevel 1 [list ::pyjanus::loop::variables $names]]
        } finally {
            set tracing $wasTracing
        }
    }

    proc restore {description} {
        variable caller $description locals {}
        # A package's procs and variables are copied, so it is not run again. Only msgcat's namespace is left out.
        foreach library [dict get $caller libraries] { if {[lindex $library 0] ne ""} { load {*}$library } }
        dict for {name version} [dict get $caller packages] {
            if {$name eq "msgcat"} { package require msgcat } else { package provide $name $version }
        }
        foreach namespace [dict get $caller namespaces] { namespace eval $namespace {} }
        dict for {name definition} [dict get $caller procs] { proc $name {*}$definition }
        variable standIns [dict map {channel coding} [dict get $caller channels] {
            if {$coding eq ""} continue
            set standIn [chan create write [list ::pyjanus::loop::standIn $channel]]
            chan configure $standIn {*}$coding
            set standIn
        }]
        foreach entry [dict get $caller variables] {
            set entry [replaced $entry $standIns]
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

    proc isTcls {namespace} { expr {[regexp -inline {^::[^:]*} $namespace] in $::pyjanus::loop::tclNamespaces} }

    proc within {namespace name} { return [string trimright $namespace :]::$name }

    # The script's variables in all namespaces, then these locals. Only a local's name is unqualified.
    proc reachable {locals} {
        variable tclVariables
        lmap name [concat {*}[lmap namespace [namespaces] { info vars [within $namespace *] }] $locals] {
            if {$name in $tclVariables} continue
            set name
        }
    }

    # A link may lead to a variable that is not set, which Tcl lists only once it is.
    proc reachableFromProc {} {
        set locals [uplevel 1 {info vars}]
        set unset [lmap name $locals { if {[uplevel 1 [list info exists $name]]} continue; set name }]
        set traces [lmap name $unset { uplevel 1 [list trace info variable $name] }]
        foreach name $unset { catch {uplevel 1 [list set $name {}]} }
        set names [reachable $locals]
        foreach name $unset own $traces {
            upvar 1 $name variable
            unset -nocomplain variable
            foreach trace $own { trace add variable variable {*}$trace }
        }
        return $names
    }

    # Each variable as {name kind value}, and each further name of one as a link.
    # Tcl does not say what a link leads to, but a trace under one name of a variable shows under the others.
    # So each variable is marked, for the moment, by a trace that does nothing but hold its first name.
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
        if {$problem ne "" && $::pyjanus::loop::isStrict} { error $problem }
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
            array {
                # Once the table has its size, elements that are added backwards are listed in the original's order.
                array set variable $value
                array unset variable *
                foreach {element key} [lreverse $value] { set variable($key) $element }
            }
        }
    }

    # Each proc's name, with its parameters and its body.
    proc procs {} {
        set procs {}
        foreach namespace [list {*}[namespaces] ::tcl::mathfunc] {
            foreach name [info procs [within $namespace *]] {
                if {[namespace origin $name] eq $name} { dict set procs $name [definition $name] }
            }
        }
        return $procs
    }

    proc definition {name} {
        if {[catch {info args $name} parameters]} return
        list [lmap parameter $parameters {
            if {[info default $name $parameter value]} { list $parameter $value } else { list $parameter }
        }] [info body $name]
    }

    # The rest of the interpreter's state, as the commands that set it.
    proc settings {} {
        lassign {} exports commands traces
        foreach namespace [namespaces] {
            set in [list namespace eval $namespace]
            lappend exports [list {*}$in [list namespace export {*}[{*}$in {namespace export}]]]
            set own [lmap setting {path unknown} { list $setting [{*}$in namespace $setting] }]
            foreach name [{*}$in {namespace import}] {
                lappend own [list import -force [namespace origin [within $namespace $name]]]
            }
            if {$namespace ne "::" && [namespace ensemble exists $namespace]} {
                lappend own [list ensemble create {*}[dict remove [namespace ensemble configure $namespace] -namespace]]
            }
            foreach words $own { lappend commands [list {*}$in [list namespace {*}$words]] }
            foreach name [info commands [within $namespace *]] {
                foreach trace [lreverse [trace info execution $name]] {
                    if {[string match ::pyjanus::* [lindex $trace 1]]} continue
                    lappend traces [list trace add execution $name {*}$trace]
                }
            }
        }
        foreach name [interp aliases {}] { lappend commands [list interp alias {} $name {} {*}[interp alias {} $name]] }
        lappend commands [list encoding system [encoding system]] [list info script [info script]]
        lappend commands [list interp recursionlimit {} [interp recursionlimit {}]]
        concat $exports $commands $traces
    }

    proc packages {} {
        variable isStrict
        if {$isStrict && [info exists ::msgcat::Msgs] && [lsearch -not -glob [dict keys $::msgcat::Msgs] ::tcl::*] >= 0} {
            error "msgcat's messages are not copied to the workers; translate after the loop, or use foreach"
        }
        set versions [concat {*}[lmap name [package names] { list $name [package provide $name] }]]
        dict filter $versions value ?*
    }

    # The script's own channels, each with how it turns text into bytes, or with nothing if it is only read.
    proc channels {} {
        set channels {}
        foreach channel [chan names] {
            set writable [expr {[chan pending output $channel] >= 0}]
            if {$writable} { catch {chan flush $channel} }
            # A standard channel goes by its descriptor while it is diverted.
            if {$channel in {stdin stdout stderr file0 file1 file2}} continue
            dict set channels $channel [expr {$writable ? [coding $channel] : ""}]
        }
        return $channels
    }

    proc coding {channel} {
        set translation [lindex [chan configure $channel -translation] end]
        list -translation $translation -encoding [chan configure $channel -encoding]
    }

    # A variable's description, with each whole value that is a key of the dict replaced.
    proc replaced {entry replacements} {
        lassign $entry name kind value
        if {![dict size $replacements]} { return $entry }
        if {$kind eq "array"} {
            set value [dict map {key each} $value { lindex [replaced [list $key scalar $each] $replacements] 2 }]
        } elseif {[dict exists $replacements $value]} {
            set value [dict get $replacements $value]
        }
        list $name $kind $value
    }

    # A channel that the caller has open cannot be shared. The bytes that the body writes to it are sent back instead.
    proc standIn {channel method handle args} {
        variable output
        switch $method {
            initialize { return {initialize finalize watch write seek} }
            finalize { set ::pyjanus::loop::problem "the body closes a channel of the script; do that after the loop" }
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
        chan puts -nonewline $channel $bytes
        foreach name {-translation -encoding -eofchar} { chan configure $channel $name [dict get $options $name] }
    }
}

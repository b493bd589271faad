# Janus's library procs. A script's own definition replaces any of them.

# Fill an array from a list of {key value ...} entries. Older keys go, so that none lingers from the last utterance.
proc makeArray {arrayName entries} {
    upvar 1 $arrayName array
    set pairs [::pyjanus::record $entries]
    array unset array *
    array set array $pairs
}

# Make folders, with their parents. One that exists is left alone.
proc mkdir {args} {
    file mkdir {*}[lsearch -all -inline -not -exact $args -p]
}

# Compute an utterance's features, and fill a path from its label file.
proc readPath {utt db fs file path sns feature} {
    $fs eval [$db get $utt]
    $path readLabels $file $sns.stream(0).distribSet -feature $feature
}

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

# Add the codebook, the distribution and the tree's leaf for one segment (b, m or e) of a phone.
proc addModel {phone segment feature refN dimN type cbs dss tree} {
    set model $phone-$segment
    if {[$tree.phones index $phone] < 0} { error "addModel: there is no phone \"$phone\" in the phones of $tree" }
    if {[$dss index $model] >= 0 || [$tree index $model] >= 0} { error "addModel: $model exists already" }
    $cbs add $model $feature $refN $dimN $type
    $dss add $model $model
    $tree hook ROOT-$segment [list 0=$phone] $model
}

# Compute an utterance's features, and fill a path from its label file.
proc readPath {utt db fs file path sns feature} {
    $fs eval [$db get $utt]
    $path readLabels $file $sns.stream(0).distribSet -frameN [$fs:$feature configure -frameN]
}

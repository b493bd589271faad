# Speaker verification: from audio to an equal error rate, with the results in exp/speakers/.
#
# An utterance's vector is the mean and the deviation of its mel bands. X-vectors would take the place of train.ark
# and test.ark, and the rest would stay as it is.
source [file join [file dirname [info script]] startup.tcl]

if {![llength $testIDs]} { error "there is no prepare/testIDs, so there is nothing to test on" }
mkdir speakers

proc speakerKey {utt} {
    if {[catch {field $utt speaker} speaker]} { set speaker [field $utt spk] }
    string map {" " _} $speaker
}

# Write a text archive of the utterances' vectors, and return the utterances that have one.
proc writeVectors {file ids} {
    set lines [parallelForeach utt $ids -skip skipped {*}[lightWork $ids] {
        fs eval [dbase get $utt]
        FVector mean
        FVector square
        fs meansub UNUSED MSC -upMean mean -upSMean square
        set deviation [lmap m [mean puts] s [square puts] { expr {sqrt(max($s - $m * $m, 0))} }]
        list $utt "$utt \[ [mean puts] $deviation \]"
    }]
    writeLines $file [lmap line $lines { lindex $line 1 }]
    lmap line $lines { lindex $line 0 }
}

# Every pair of the utterances, or of an even sample of 1,000 at most.
proc writeTrials {file ids} {
    set step [expr {([llength $ids] + 999) / 1000}]
    set earlier {}
    set trials {}
    for {set i 0} {$i < [llength $ids]} {incr i $step} {
        set utt [lindex $ids $i]
        set speaker [speakerKey $utt]
        foreach {other otherSpeaker} $earlier {
            lappend trials "$other $utt [expr {$speaker eq $otherSpeaker ? "target" : "nontarget"}]"
        }
        lappend earlier $utt $speaker
    }
    writeLines $file $trials
}

writeLines speakers/utt2spk [lmap utt [writeVectors speakers/train.ark $trainIDs] { string cat $utt " " [speakerKey $utt] }]
writeTrials speakers/trials [writeVectors speakers/test.ark $testIDs]

PLDA plda
plda trainFront speakers/train.ark -normalize 0
plda accuVectors speakers/train.ark speakers/utt2spk
plda update
plda save speakers/plda
puts "training  [plda configure -count] utterances of [plda configure -itemN] speakers"

foreach method {cosine plda} {
    plda scoreTrials speakers/test.ark speakers/test.ark speakers/trials speakers/$method.scores -method $method
    Scores scores speakers/$method.scores speakers/trials
    puts [format "%-9s EER %.2f%%, minDCF %.3f on %d trials" \
        $method [expr {100 * [scores eer]}] [scores minDCF] [scores configure -trialN]]
}

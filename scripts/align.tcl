# Find when each word and phone of a corpus is spoken:
#
#     pyjanus align SYSTEM SOURCE OUT ?-flag value ...?
#
# It writes OUT/KEY.TextGrid for each recording, and OUT/report.tsv. With -help, the script lists its flags.

if {$argc == 0 || "-help" in $argv || "--help" in $argv} {
    puts [alignCorpus -help]
    exit [expr {$argc == 0}]
}
puts [alignCorpus {*}$argv]

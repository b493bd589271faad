# Find when each word and phone of a corpus is spoken:
#
#     pyjanus align SYSTEM SOURCE OUT ?-flag value ...?
#
# It writes OUT/KEY.TextGrid for each recording, and OUT/report.tsv. With -help, the script lists its flags.

source [file join [file dirname [info script]] command.tcl]
runCommand alignCorpus {SYSTEM SOURCE OUT}

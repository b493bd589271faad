# Recognise the words of recordings:
#
#     pyjanus transcribe SYSTEM SOURCE ?-flag value ...?
#
# It prints a line of KEY and words for each. With -help, the script lists its flags.

if {$argc == 0 || "-help" in $argv || "--help" in $argv} {
    puts [transcribeCorpus -help]
    exit [expr {$argc == 0}]
}
puts [transcribeCorpus {*}$argv]

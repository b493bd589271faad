# Recognise the words of recordings:
#
#     pyjanus transcribe SYSTEM SOURCE ?-flag value ...?
#
# It prints a line of KEY and words for each. With -help, the script lists its flags.

source [file join [file dirname [info script]] command.tcl]
runCommand transcribeCorpus {SYSTEM SOURCE}

# Turn your own corpus into a workspace:
#
#     pyjanus import-corpus SOURCE LEXICON WORKSPACE ?-flag value ...?
#
# SOURCE is a Kaldi data directory or a folder of audio with transcripts. With -help, the script lists its flags.

source [file join [file dirname [info script]] command.tcl]
runCommand importCorpus {SOURCE LEXICON WORKSPACE}

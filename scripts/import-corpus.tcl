# Turn your own corpus into a workspace:
#
#     pyjanus import-corpus SOURCE LEXICON WORKSPACE ?-flag value ...?
#
# SOURCE is a Kaldi data directory or a folder of audio with transcripts. With -help, the script lists its flags.

if {$argc == 0 || "-help" in $argv || "--help" in $argv} {
    puts [importCorpus -help]
    exit [expr {$argc == 0}]
}
puts [importCorpus {*}$argv]

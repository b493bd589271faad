# EM along the corpus's labels. Saves exp/along-labels.
source [file join [file dirname [info script]] startup.tcl]

puts "training along labels"
loadSystem flat-start k-means
normaliseSpeakers
train [lrepeat 4 corpus] $trainIDs 0
system save along-labels

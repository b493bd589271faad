# The development scheme of Janus's tutorial, in Janus's names alone. The steps share nothing but files.

proc lines {file} {
    set channel [open $file]
    set text [string trim [read $channel]]
    close $channel
    split $text \n
}

# The objects that every step needs, up to an empty tree.
proc emptyModels {featdesc} {
    [FeatureSet fs] setDesc @$featdesc
    fs setAccess @../prepare/feataccess
    [Phones phones] read ../prepare/phones
    [PhonesSet phonesSet] read phonesSet
    [Tags tags] read tags
    [Dictionary dict phones tags] read dict
    [DBase db] open ../prepare/dbase.dat ../prepare/dbase.idx -mode r
    CodebookSet cbs fs
    DistribSet dss cbs
    Tree dst phones phonesSet tags dss
    dst configure -padPhone [phones index SIL]
}

# Descriptions and weights are named for the step that wrote them. Step 0 means no weights.
proc loadModels {featdesc described weighted} {
    emptyModels $featdesc
    cbs read cbs-desc$described
    dss read dss-desc$described
    if {[file exists ptrees$described]} { dst.ptreeSet read ptrees$described }
    dst read tree$described
    if {$weighted} { cbs load cbs$weighted; dss load dss$weighted }
    SenoneSet sns [DistribStream stream dss dst] -phones phones -tags tags
    [TmSet tms] read ../prepare/trans
    [TopoSet tps sns tms] read ../prepare/topoSet
    [Tree ttree phones phonesSet tags tps] read ../prepare/topoTree
    HMM hmm dict [AModelSet amo ttree ROOT]
    Path path
}

proc saveWeights {step} { cbs save cbs$step; dss save dss$step }

proc describe {step} { cbs write cbs-desc$step; dss write dss-desc$step; dst write tree$step }

# Ways to fill the path.
proc corpusLabels {utt} { readPath $utt db fs ../data/labels/$utt path sns MSC }
proc ownLabels {utt} { labelUtterance hmm path [db get $utt] labels/$utt -optWord SIL }
proc viterbi {utt} { viterbiUtterance hmm path [db get $utt] -optWord SIL }
proc fwdBwd {utt} { fwdBwdUtterance hmm path [db get $utt] -optWord SIL }

proc accumulate {object how} {
    foreach utt [lines trainIDs] { $how $utt; $object accu path }
}

proc train {args} {
    cbs createAccus; dss createAccus
    foreach how $args {
        cbs clearAccus; dss clearAccus
        accumulate sns $how
        sns update
    }
}

# Writes the matrix, the counts, and a description whose feature LDA has 12 coefficients.
proc estimateLDA {feature dimN how step} {
    LDA lda fs $feature $dimN
    foreach ds [dss:] { lda add $ds; lda map [dss index $ds] -class $ds }
    accumulate lda $how
    lda update
    DMatrix K
    [DMatrix A] simdiag K lda.matrixT lda.matrixW
    [FMatrix B] DMatrix A
    B bsave lda$step
    set counts [open counts$step w]
    foreach ds [lda:] { puts $counts [list [list $ds [lda:$ds configure -count]]] }
    close $counts
    set channel [open featdesc$step w]
    puts $channel [join [lines featdesc1] \n]
    puts $channel "if {\[\$fes index MATRIX\] < 0} { \$fes FMatrix MATRIX; \$fes:MATRIX.data bload lda$step }"
    puts $channel "\$fes matmul LDA $feature \$fes:MATRIX.data -cut 12"
    close $channel
}

proc extractSamples {how countsFile} {
    makeArray counts [join [lines $countsFile]]
    catch { mkdir samples }
    SampleSet sms fs LDA 12
    foreach ds [dss:] {
        sms add $ds -fileName samples/$ds
        sms map [dss index $ds] -class $ds
        sms:$ds configure -maxCount 300 -modulus [expr {1 + int($counts($ds) / 300)}]
    }
    accumulate sms $how
    sms flush
}

proc kMeans {} {
    FMatrix samples
    FVector shares
    foreach ds [dss:] {
        samples bload samples/$ds
        samples resize [samples configure -m] 12
        cbs:$ds.mat neuralGas samples -maxIter 5 -tempS 0 -counts shares
        dss:$ds configure -val [shares puts]
    }
}

proc step1-environment {} {
    foreach {file text} {tags WB phonesSet "VOWEL AH AO AY EH EY IH IY OW UW\nHISS F S TH V Z\nPAUSE SIL"} {
        puts [set channel [open $file w]] $text
        close $channel
    }
    set channel [open dict w]
    foreach line [lines ../prepare/dict] {
        if {[string index $line 0] eq ";"} continue
        lassign $line word spelling
        foreach place {0 end} { lset spelling $place [list [lindex $spelling $place 0] WB] }
        puts $channel [list $word $spelling]
    }
    close $channel
    set channel [open featdesc1 w]
    puts $channel [join [lines ../prepare/featdesc] \n]
    puts $channel {$fes meansub CENTRED MSC; $fes adjacent WIDE CENTRED -delta 1}
    close $channel
    emptyModels featdesc1
    foreach line [lines dict] {
        foreach phone [lindex $line 1] { set spoken([lindex $phone 0]) 1 }
    }
    foreach phone [lsort [array names spoken]] {
        foreach segment {b m e} { addModel $phone $segment LDA 3 12 DIAGONAL cbs dss dst }
    }
    describe 1
}

proc step2-lda {} { loadModels featdesc1 1 0; estimateLDA CENTRED 16 corpusLabels 2 }
proc step3-samples {} { loadModels featdesc2 1 0; extractSamples corpusLabels counts2 }
proc step4-kMeans {} { loadModels featdesc2 1 0; kMeans; saveWeights 4 }
proc step5-trainAlongLabels {} { loadModels featdesc2 1 4; train corpusLabels; saveWeights 5 }
proc step6-viterbiTraining {} { loadModels featdesc2 1 5; train viterbi fwdBwd; saveWeights 6 }

proc step7-writeLabels {} {
    loadModels featdesc2 1 6
    mkdir labels
    foreach utt [lines trainIDs] { viterbi $utt; path bsave labels/$utt }
}

proc step8-trainAlongOwnLabels {} { loadModels featdesc2 1 6; train ownLabels; saveWeights 8 }

proc step9-test {} { loadModels featdesc2 1 8; janus3 }

proc newPolyphone {ptree} {
    dss add [set name $ptree#[dss configure -itemN]] $ptree
    dss index $name
}

proc step10-polyphones {} {
    loadModels featdesc2 1 0
    foreach ds [dss:] {
        if {[string match SIL-* $ds]} continue
        dst.ptreeSet add $ds [lindex [split $ds -] 0] 0 0 -count 1
        dst.ptreeSet:$ds configure -maxContext 2 -addProc newPolyphone
        dst:$ds configure -ptree [dst.ptreeSet index $ds] -model -1
    }
    dst configure -ptreeAdd 1
    foreach utt [lines trainIDs] {
        makeArray record [db get $utt]
        hmm make $record(text) -optWord SIL
    }
    describe 10
    dst.ptreeSet write ptrees10
}

proc step11-trainPolyphones {} {
    loadModels featdesc2 10 0
    cbs load cbs8
    dss configure -minCount 1
    train ownLabels
    saveWeights 11
}

proc step12-cluster {} {
    loadModels featdesc2 10 11
    QuestionSet qs phones phonesSet tags
    foreach question {0=WB -1=WB +1=WB {-1=WB +1=WB}} { qs add $question }
    foreach set [phonesSet:] {
        foreach side {-1 +1} { qs add $side=$set; qs add "$side=$set $side=WB" }
    }
    set waiting [dst.ptreeSet:]
    set leaves {SIL-b SIL-m SIL-e}
    while {[llength $waiting]} {
        set waiting [lassign $waiting leaf]
        lassign [dst question $leaf -questionSet qs -minCount 60] question gain
        if {$gain < 3} { lappend leaves $leaf; continue }
        set stem [lindex [split $leaf (] 0]
        set new [list "${stem}([incr made])" "${stem}([incr made])"]
        dst split $leaf $question {*}$new - -minCount 60
        lappend waiting {*}$new
    }
    DistribSet leafModels [CodebookSet leafCodebooks fs]
    foreach leaf $leaves { leafCodebooks add $leaf LDA 3 12 DIAGONAL; leafModels add $leaf $leaf }
    leafCodebooks write cbs-desc12; leafModels write dss-desc12; dst write tree12
}

proc step13-secondLDA {} { loadModels featdesc1 12 0; estimateLDA WIDE 48 ownLabels 13 }
proc step14-kMeans {} { loadModels featdesc13 12 0; extractSamples ownLabels counts13; kMeans; saveWeights 14 }
proc step15-train {} { loadModels featdesc13 12 14; train ownLabels viterbi; saveWeights 15 }
proc step16-test {} { loadModels featdesc13 12 15; janus3 }

# Each test returns what its passes heard in every test utterance.
proc janus3 {} {
    Search configure -silenceWordPenalty 0.15 -verbose 0
    TreeFwd configure -beamWidth 250 -topN 50 -phoneBeamWidth 250 -lastPhoneBeamWidth 180 -wordBeamWidth 190 \
        -lastPhoneAloneBeamWidth 190
    FlatFwd configure -beamWidth 250 -topN 50 -phoneBeamWidth 250 -lastPhoneBeamWidth 180 -wordBeamWidth 190
    Lattice configure -beamWidth 120 -topN 40
    Vocab voc ../prepare/vocab -dictionary dict -acousticModel amo
    Search search voc [Lm lm voc ../prepare/langmod -weight 16 -penalty 16]
    lmap utt [lines testIDs] {
        search treeFwd -eval [db get $utt]
        search flatFwd
        search lattice
        search.lattice rescore -lz 20 -lp 10
        lmap pass {treeFwd flatFwd lattice} { search.$pass.hypoList puts -id $utt -style simple }
    }
}

proc ibis {} {
    loadModels featdesc13 12 15
    ibisInit X dict ttree ROOT ../prepare/vocab ../prepare/langmod -lz 16 -wordPen 16 -filPen 0
    spassX configure -morphBeam 80 -stateBeam 130 -wordBeam 90
    lmap utt [lines testIDs] {
        fs eval [db get $utt]
        spassX run
        list [spassX.stab trace]
    }
}

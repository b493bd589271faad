"""Every kind of file that a command reads: a small sample, the Tcl that reads it as $f, and the Tcl that shows it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from pyjanus.kaldi.tables import write_ark

SETUP = r"""
Phones phones; phones add @ SIL A É
Tags tags; tags add WB
PhonesSet sets
Dictionary dict phones tags
foreach {word said} {$ SIL ONE A ÉTÉ {É A É} O'CLOCK {A É}} { dict add $word $said }
FeatureSet fs; fs setDesc {$fes read X frames.npy}; fs eval {}
CodebookSet cbs fs; DistribSet dss cbs; Tree tree phones sets tags dss
foreach phone {SIL A É} { addModel $phone b X 1 2 DIAGONAL cbs dss tree }
SenoneSet sns [DistribStream stream dss tree]
TmSet tms; tms add any {{0 0.7} {1 0.7}}
TopoSet tps sns tms; tps add all ROOT-b any
Tree ttree phones sets tags tps; ttree add ROOT {} - - - all
AModelSet amo ttree ROOT; HMM hmm dict amo; hmm make {ONE ÉTÉ}
Path p; p flatStart hmm
Vocab voc -dictionary dict -acousticModel amo
PLDA plda; plda accuVectors v.ark utt2spk; plda update
proc written {script} { uplevel #0 $script; readText out }
proc bytes {name} { set c [open $name rb]; try { binary encode hex [read $c] } finally { close $c } }
"""
VECTORS = {"a1": [1, 2], "a2": [2, 2.5], "é1": [-1, 0], "é2": [-2, 1.5], "c1": [5, -3], "c2": [4, -4.5]}
UTT2SPK = "".join(f"{key} {key[0]}\n" for key in VECTORS)
TRIALS = "a1 a2 target\né1 a2 nontarget\né1 é2 target\n"


def write_inputs(encoding="utf-8"):
    """What SETUP and the readers expect in the working directory."""
    np.save("frames.npy", np.float32(np.arange(24).reshape(12, 2) ** 2 % 7))
    for name, size in (("short.wav", 8), ("long.wav", 40)):
        soundfile.write(name, np.arange(size, dtype=np.int16), 16000)
    write_ark("v.ark", VECTORS.items())
    files = {"utt2spk": UTT2SPK, "trials": TRIALS, "old.scores": "x y 1 target\n", "old.dat": "old {{text OLD}}\n"}
    for name, text in {**files, "out": "old\n"}.items():
        Path(name).write_text(text, encoding=encoding)


class Text(NamedTuple):
    sample: str
    start: str
    read: str
    show: str
    comment: str = "; é {"
    free_form: bool = False
    """Nearly any text is a valid file of this kind."""


def description(sample, start, **others):
    return Text(sample, start, "x read $f", "written {x write out}", **others)


def labels(sample, format, **others):
    return Text(sample, "p flatStart hmm", f"p readLabels $f dss -format {format}", "p puts", **others)


def scoring(sample, arguments):
    return Text(sample, "writeLines out old", f"plda scoreTrials {arguments}", "readText out", "# é")


TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 0.12\ntiers? <exists>\n'
    "size = 1\nitem []:\n"
    '    item [1]:\n        class = "IntervalTier"\n        name = "phones"\n        xmin = 0\n        xmax = 0.12\n'
    "        intervals: size = 2\n"
    '        intervals [1]:\n            xmin = 0\n            xmax = 0.05\n            text = "É"\n'
    '        intervals [2]:\n            xmin = 0.05\n            xmax = 0.12\n            text = "A"\n'
)
SHORT_TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n0.12\n<exists>\n1\n"IntervalTier"\n"phones"\n'
    '0\n0.12\n2\n0\n0.05\n"É"\n0.05\n0.12\n"A"\n'
)
ARPA = (
    "\\data\\\nngram 1=5\nngram 2=1\n\n\\1-grams:\n-1 </s>\n-99 <s> -0.5\n-0.5 ONE -0.25\n-0.75 ÉTÉ\n-1 O'CLOCK\n\n"
    "\\2-grams:\n-0.125 ONE ÉTÉ\n\n\\end\\\n"
)
TEXTS = {
    "Phones": description("É A\nSIL\n", "Phones x; x add old", free_form=True),
    "Tags": description("É\nWB\n", "Tags x; x add old", free_form=True),
    "PhonesSet": description("VOWÉL A É\nQUIET SIL\n", "PhonesSet x; x add old A", free_form=True),
    "Dictionary": description(
        'ÉTÉ {{É WB} A}\n" {A}\nÉTÉ(2) {É}\n[noise] {SIL}\n', "Dictionary x phones tags; x add old A"
    ),
    "TmSet": description("é {{0 0.5} {1 1.5}}\nb {{1 0}}\n", "TmSet x; x add old {{1 0}}"),
    "TopoSet": description("é {ROOT-b ROOT-b} {any any}\nb ROOT-b any\n", "TopoSet x sns tms; x add old ROOT-b any"),
    "CodebookSet": description("é X 2 2 DIAGONAL\nb X 1 2 DIAGONAL\n", "CodebookSet x fs; x add old X 1 2 DIAGONAL"),
    "DistribSet": description("é É-b\nb A-b\n", "DistribSet x cbs; x add old A-b"),
    "SenoneSet": description("é {É-b A-b}\nb {A-b A-b}\n", "SenoneSet x {stream stream}"),
    "QuestionSet": description("-1=É +1=WB\n0=A\n", "QuestionSet x phones sets tags; x add 0=SIL"),
    "Tree": description(
        "ROOT {0=É} a é - -\na {} - - - A-b\né {} - - - É-b\n", "Tree x phones sets tags dss; x add old {} - - - A-b"
    ),
    "RewriteSet": description("é É-b\nb A-b\n", "RewriteSet x; x add old A-b"),
    "Vocab": description("ÉTÉ 1\nONE\n", "Vocab x -dictionary dict -acousticModel amo"),
    "ARPA": Text(ARPA, "Lm x voc; x estimate {ONE ÉTÉ}", "x read $f", "written {x write out}", ""),
    "DBase": Text(
        "é {{text ÉTÉ O'CLOCK} {spk a}}\nb {{text [noise] $ (}}\n",
        "DBase x; x open old.dat",
        "x open $f",
        "lmap key [x list] { makeArray r [x get $key]; list $key [array get r] }",
    ),
    "list": Text("é\nb\n", "set x old", "set x [readList $f]", "set x", free_form=True),
    "work list": Text(
        "é\nb\n", "set x old", "set x [list [fgets $f] [fgets $f] [fgets $f]]", "set x", "# é", free_form=True
    ),
    "feature description": Text(
        "set ::seen é\n$fes read X \\\n frames.npy\n",
        "FeatureSet x; x setDesc {set ::seen old}",
        "x setDesc @$f",
        "x eval {}; set seen",
        "# é",
        free_form=True,
    ),
    "@matrix": Text("1 2.5\n-3 4\n", "FMatrix x {{7}}", "x := @$f", "x puts"),
    "@matrix in braces": Text("{1 2.5}\n{-3 4}\n", "FMatrix x {{7}}", "x := @$f", "x puts"),
    "janus labels": labels("0 É-b\n1 É-b\n2 A-b\n", "janus"),
    "htk": labels("0 500000 É\n500000 1200000 A\n", "htk"),
    "mlf": labels('#!MLF!#\n"*/é.lab"\n0 500000 É\n500000 1200000 A\n.\n', "htk -key é"),
    "timit": labels("0 800 É\n800 1920 A\n", "timit"),
    "xlabel": labels("signal é\nnfields 1\n#\n0.05 121 É\n0.12 121 A\n", "xlabel"),
    "ctm": labels("é 1 0 0.05 É\né 1 0.05 0.07 A\n", "ctm -key é", comment=";; é"),
    "textgrid": labels(TEXTGRID, "textgrid", comment=""),
    "short textgrid": labels(SHORT_TEXTGRID, "textgrid", comment=""),
    "utt2spk": Text(
        UTT2SPK, "PLDA x; x accuVectors v.ark utt2spk", "x accuVectors v.ark $f", "x saveAccus out; bytes out", "# é"
    ),
    "spk2utt": scoring("é1 é1 é2\na1 a1 a2\n", "v.ark v.ark trials out -spk2utt $f"),
    "numUtts": scoring("é1 3\na1 2\n", "v.ark v.ark trials out -numUtts $f"),
    "trials": scoring(TRIALS, "v.ark v.ark $f out"),
    "scp": scoring("é1 v.ark:3\na1 v.ark:3\n", "scp:$f v.ark trials out"),
    "text ark": scoring("é1  [ 1 2 ]\na1  [ 3 -4.5 ]\n", "ark:$f v.ark trials out"),
    "scores": Text(
        "é1 é2 2.5\na1 a2 1\né1 a2 -1\n", "Scores x old.scores", "x read $f trials", "written {x write out}"
    ),
    "text PLDA": Text(
        "<Plda>  [ 1 2 ]\n [\n  1 0\n  0.5 2 ]\n [ 3 1 ]\n</Plda>\n",
        "PLDA x; x accuVectors v.ark utt2spk; x update",
        "x load $f",
        "x.model get psi",
        "# é",
    ),
}


class Binary(NamedTuple):
    save: str
    start: str
    read: str
    show: str


def saved(start, save, load, show="", change=""):
    """`x` saves the sample; then it loads it. Without `show`, the bytes of another save show its contents."""
    return Binary(f"{start}; {change}; x {save} $f", start, f"x {load} $f", show or f"x {save} out; bytes out")


ACCUMULATE = "sns createAccus; sns clearAccus; sns accu p"
CLASSES = "x add one; x add two; x map 0 -class one; x map 1 -class two; x map 2 -class two; x accu p"
TRAINED = "PLDA x; x accuVectors v.ark utt2spk; x update"
FRONTED = "PLDA x; x trainFront v.ark utt2spk; x accuVectors v.ark utt2spk"
BINARIES = {
    "FMatrix": saved("FMatrix x {{7}}", "bsave", "bload", change="x := {{1 2} {3 4}}"),
    "DMatrix": saved("DMatrix x {{7}}", "bsave", "bload", change="x := {{1 2} {3 4}}"),
    "FVector": saved("FVector x {7 8}", "bsave", "bload", change="x := {1 2 3}"),
    "codebook weights": Binary(
        "cbs:A-b.mat := {{1 2}}; cbs save $f", "cbs:A-b.mat := {{0 0}}", "cbs load $f", "cbs save out; bytes out"
    ),
    "distribution weights": Binary(
        "dss:A-b configure -count 9; dss save $f",
        "dss:A-b configure -count 1",
        "dss load $f",
        "dss save out; bytes out",
    ),
    "codebook accumulators": saved(f"{ACCUMULATE}; nameObject x cbs", "saveAccus", "loadAccus"),
    "distribution accumulators": saved(f"{ACCUMULATE}; nameObject x dss", "saveAccus", "loadAccus"),
    "labels": Binary("p flatStart hmm; p bsave $f", "p reset", "p bload $f -hmm hmm", "p puts"),
    "LDA statistics": saved(f"LDA x fs X 2; {CLASSES}", "saveAccus", "loadAccus"),
    "polyphone statistics": saved("p flatStart hmm; PolyphoneSet x fs X; x accu p", "saveAccus", "loadAccus"),
    "MLLT statistics": saved("p flatStart hmm; MLLT x sns; x accu p", "saveAccus", "loadAccus"),
    "fronted statistics": saved(FRONTED, "saveAccus", "loadAccus"),
    "PLDA": saved(f"{FRONTED}; x update", "save", "load", change="x smooth 0.5"),
    "Kaldi PLDA": Binary(f"{TRAINED}; x smooth 0.5; x save $f -format binary", TRAINED, "x load $f", "x.model get psi"),
    "subtools PLDA": Binary(
        f"{TRAINED}; x smooth 0.5; x save $f -format subtools", TRAINED, "x load $f", "x.model get psi"
    ),
    "ark": Binary(
        "file copy v.ark $f", "writeLines out old", "plda scoreTrials v.ark v.ark trials out -cohort $f", "readText out"
    ),
    "npy": Binary("file copy frames.npy $f", "FeatureSet x; x read X frames.npy -to 3", "x read X $f", "x:X.data puts"),
    "wav": Binary("file copy long.wav $f", "FeatureSet x; x readADC X short.wav", "x readADC X $f", "x:X.data puts"),
}

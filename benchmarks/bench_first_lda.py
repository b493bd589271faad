"""First LDA on AN4's trainIDs repeated ten times, beside Kaldi's feature extraction and acc-lda."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYJANUS, SHARED, Row, Timing, an4_workspace, compare, in_turns, measure, measure_kaldi

REPEATS = 10
LOOP_CALL = "readPath $utt dbase fs ../data/labels/$utt p sns MSC"
BULK_CALL = "fs eval [dbase get $utt]; p readLabels ../data/labels/$utt dss"
STACKING = """
if {![llength [info commands cosine]]} { [FMatrix cosine] cosine 13 16 -type 1 }
$fes matmul CEPSTRA MSC cosine
$fes adjacent STACKED CEPSTRA -delta 4
"""
KALDI_BANDS = "--num-mel-bins=16 --frame-length=16 --dither=0"


def kaldi_script(workspace: Path, stacked: bool = False, jobs: int = 1) -> str:
    """Write Kaldi's inputs for the workspace's trainIDs, and return the script that goes from audio to a matrix."""
    step = workspace / "step"
    keys = (workspace / "prepare" / "trainIDs").read_text().split()
    names = [line.split()[0] for line in (workspace / "inienv" / "dss-desc").read_text().splitlines() if line[0] != ";"]
    # acc-lda wants a model, whose only use is to map transitions to classes. State i of this one is class i.
    states = "".join(f"<State> {i} <PdfClass> {i} <Transition> {i + 1} 1 </State>" + " " for i in range(len(names)))
    entry = f"<TopologyEntry> <ForPhones> 1 </ForPhones> {states}<State> {len(names)} </State> </TopologyEntry>"
    (step / "topo").write_text(f"<Topology> {entry} </Topology>\n")
    posteriors = {}
    for key in set(keys):
        labels = (workspace / "data" / "labels" / key).read_text().split()[1::2]
        posteriors[key] = "".join(f"[ {names.index(label) + 1} 1 ] " for label in labels) + "[ ]"
    setup, script = "gmm-init-mono topo 16 model tree\n", ""
    for job in range(jobs):
        share = [(f"{number:06}", key) for number, key in enumerate(keys)][job::jobs]
        (step / f"wav{job}.scp").write_text("".join(f"{name} ../data/audio/{key}.wav\n" for name, key in share))
        (step / f"post{job}.txt").write_text("".join(f"{name} {posteriors[key]}\n" for name, key in share))
        setup += f"copy-post ark:post{job}.txt ark:post{job}.ark\n"
        features = f"compute-fbank-feats {KALDI_BANDS} scp:wav{job}.scp ark:feats{job}.ark"
        if stacked:
            features = f"compute-mfcc-feats {KALDI_BANDS} scp:wav{job}.scp ark:cepstra{job}.ark"
            features += f"; splice-feats --left-context=4 --right-context=4 ark:cepstra{job}.ark ark:feats{job}.ark"
        script += f"({features}; acc-lda model ark:feats{job}.ark ark,s,cs:post{job}.ark acc{job}) & job{job}=$!\n"
    measure_kaldi(setup, step, 1)
    script += "".join(f"wait $job{job}\n" for job in range(jobs))
    return script + f"est-lda --dim=16 lda.mat {' '.join(f'acc{job}' for job in range(jobs))}\n"


def rows(work: Path) -> Iterator[Row]:
    workspace = an4_workspace(work, REPEATS)
    step = workspace / "step"

    def ours(script: str, repeats: int = 1) -> Timing:
        (step / "script.tcl").write_text(script)
        return measure([*PYJANUS, "script.tcl"], step, repeats)

    yield compare(
        "An empty script, against importing numpy",
        ours("", 5),
        measure([sys.executable, "-c", "import numpy"], step, 5),
        "0.67",
    )
    unchanged = (SHARED / "reference" / "first-lda.tcl").read_text()
    bulk = unchanged.replace(LOOP_CALL, BULK_CALL)
    peer = kaldi_script(workspace)
    looped, whole, kaldi = in_turns(lambda: ours(unchanged), lambda: ours(bulk), lambda: measure_kaldi(peer, step, 1))
    yield compare("First LDA, the tutorial's script unchanged", looped, kaldi, "0.56")
    yield compare("First LDA with readLabels", whole, kaldi, "1.6")
    with (workspace / "prepare" / "featdesc").open("a") as description:
        description.write(STACKING)
    peer, wide = kaldi_script(workspace, stacked=True), bulk.replace("LDA lda fs MSC 16", "LDA lda fs STACKED 117")
    stacked, kaldi = in_turns(lambda: ours(wide), lambda: measure_kaldi(peer, step, 1))
    yield compare("First LDA with readLabels, cepstra stacked to 117", stacked, kaldi, "2")

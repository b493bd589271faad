"""A training pass's two jobs, alignment and accumulation, with 1,000 Gaussians on both sides.

Both front ends are 13 cepstra of 25 ms with each speaker's mean removed, and their first and second deltas. Neither
side's time includes finding those means. From stored features, Kaldi also has its graphs compiled beforehand.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    PYJANUS,
    ROOT,
    Row,
    Timing,
    an4_workspace,
    compare,
    in_turns,
    measure,
    measure_kaldi,
    speechocean_workspace,
)
from benchmarks.kaldi_recipe import AN4, SCALES, Recipe

STARTUP = f"source {{{ROOT / 'scripts' / 'startup.tcl'}}}\n"

MODEL = """
source $scripts/3-flat-start.tcl
train [lrepeat 4 viterbi] [sample 100000] 1000
newLabels labels
trainPass relabel $trainIDs
system save model
norm save speakers
"""
LOAD = "loadSystem model; norm load speakers; LabelStore labels labels; sns createAccus\n"
FROM_AUDIO = "[Trainer trainer hmm dbase] configure -jobs 1\n"
ALIGN = "newLabels aligned; trainer accu $trainIDs -save labels"
ACCUMULATE = "trainer accu $trainIDs sns -labels labels; cbs saveAccus cbs.acc; dss saveAccus dss.acc"

LONG = """
loadSystem model
hmm make [readText long.txt] -optWord SIL
fs eval {{ADCFILE long.wav}} -access 0
p METHOD hmm
"""

KALDI_CEPSTRA = (
    "compute-mfcc-feats --dither=0 --use-energy=false scp:many/wav.scp ark,scp:many/mfcc.ark,many/mfcc.scp\n"
)
KALDI_MEANS = "compute-cmvn-stats --spk2utt=ark:many/spk2utt scp:many/mfcc.scp ark:many/cmvn.ark\n"
KALDI_DELTAS = """
apply-cmvn --utt2spk=ark:many/utt2spk ark:many/cmvn.ark ark:many/mfcc.ark ark:many/feats.ark
add-deltas ark:many/feats.ark ark:many/mono.ark
"""
KALDI_GRAPHS = "compile-train-graphs mono/tree mono/final.mdl lang/L.fst ark:many/text.int ark:many/graphs.ark\n"
KALDI_ALIGN = f"""gmm-align-compiled {SCALES} --beam=10 --retry-beam=40 mono/final.mdl ark:many/graphs.ark \\
  ark:many/mono.ark ark:many/ali.ark
"""
KALDI_ACCUMULATE = "gmm-acc-stats-ali mono/final.mdl ark:many/mono.ark ark:many/ali.ark many/acc"

TASKS = [
    ("Viterbi alignment from audio", FROM_AUDIO + ALIGN, KALDI_CEPSTRA + KALDI_GRAPHS, KALDI_ALIGN, "3"),
    ("accumulation along labels from audio", FROM_AUDIO + ACCUMULATE, KALDI_CEPSTRA, KALDI_ACCUMULATE, "2.5"),
    ("Viterbi alignment from stored features", ALIGN, "", KALDI_ALIGN, "3"),
    ("accumulation from stored features", ACCUMULATE, "", KALDI_ACCUMULATE, "3"),
]


def rows(work: Path) -> Iterator[Row]:
    workspace, kaldi = an4_workspace(work), Recipe(work, AN4)
    yield from _corpus("AN4 ten times", workspace, kaldi, 10)
    _join_recordings(workspace, list(kaldi.records.values()), seconds=600)
    for method in ("viterbi", "fwdBwd"):
        timing = _ours(workspace, LONG.replace("METHOD", method))
        text = f"{timing.cpu_seconds:.2f} s, {timing.peak_mb:.0f} MB"
        yield Row(f"{method} on a ten-minute utterance", text, target="1,000 MB")
    workspace = speechocean_workspace(work)
    yield from _corpus("speechocean", workspace, Recipe(work, workspace), 1)


def _corpus(name: str, workspace: Path, kaldi: Recipe, repeats: int) -> Iterator[Row]:
    (workspace / "prepare" / "featdesc").write_text("$fes readADC ADC $arg(ADCFILE) -offset mean\n")
    kaldi.monophones()
    kaldi.data("many", "trainIDs", repeats)
    measure_kaldi(KALDI_CEPSTRA + KALDI_MEANS, kaldi.folder, 1)
    _ours(workspace, MODEL)
    ids = workspace / "prepare" / "trainIDs"
    ids.write_text(ids.read_text() * repeats)
    for task, script, preparation, peer, target in TASKS:
        theirs = partial(measure_kaldi, preparation + KALDI_DELTAS + peer, kaldi.folder, 1)
        counts = (1,) if preparation else (1, 3)
        runs = [partial(_ours, workspace, LOAD + f"{script}\n" * count) for count in counts]
        kaldi_pass, first, *longer = in_turns(theirs, *runs)
        yield compare(f"{name}: {task}", first, kaldi_pass, target)
        # A recipe starts Python and numba once for all its passes, where Kaldi starts its programs for each.
        for three in longer:
            later = three._replace(cpu_seconds=(three.cpu_seconds - first.cpu_seconds) / 2, median_seconds=0.0)
            yield compare(f"{name}: the same, each further pass", later, kaldi_pass, target)


def _ours(workspace: Path, script: str) -> Timing:
    (workspace / "script.tcl").write_text(STARTUP + script)
    return measure([*PYJANUS, "script.tcl", ".", "-jobs", "1"], workspace, 1)


def _join_recordings(workspace: Path, records: list[dict[str, str]], seconds: float) -> None:
    import soundfile

    words = []
    with soundfile.SoundFile(workspace / "exp" / "long.wav", "w", 16000, 1) as joined:
        for record in records:
            if joined.frames < 16000 * seconds:
                joined.write(soundfile.read(workspace / "data" / "audio" / record["adc"], dtype="int16")[0])
                words.append(record["text"])
    (workspace / "exp" / "long.txt").write_text(" ".join(words))

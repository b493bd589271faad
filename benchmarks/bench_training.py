"""Alignment and accumulation from audio, on AN4's trainIDs repeated ten times, with 1,000 Gaussians on both sides.

Both front ends are 13 cepstra of 25 ms with each speaker's mean removed, and their first and second deltas.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import PYJANUS, ROOT, Row, Timing, an4_workspace, compare, in_turns, measure, measure_kaldi
from benchmarks.kaldi_recipe import SCALES, Recipe

REPEATS = 10
STARTUP = f"source {{{ROOT / 'scripts' / 'startup.tcl'}}}\nset env(PYJANUS_JOBS) 1\n"

MODEL = """
source $scripts/3-flat-start.tcl
train [lrepeat 6 viterbi] $trainIDs 1000
newLabels labels
trainPass relabel $trainIDs
system save model
writeLines means [lmap {utt mean} [array get speakerMean] { list $utt $mean }]
"""

# Neither side's time includes finding the speakers' means, and pyjanus does not use its store of features.
LOOP = """
loadSystem model
foreach line [readList means] { array set speakerMean $line }
set labels labels
set number 0
foreach utt $trainIDs {
    set record [uttInfo $utt]
    makeArray info $record
    hmm make $info(text) -optWord SIL
    BODY
}
"""
ALIGN = "p viterbi hmm -eval $record; p bsave $folder/[incr number]"
ACCUMULATE = "p bload labels/$utt -hmm hmm; fs eval $record; sns accu p"
SAVE_ACCUMULATORS = "cbs saveAccus cbs.acc; dss saveAccus dss.acc"

LONG = """
loadSystem model
hmm make [readText long.txt] -optWord SIL
fs eval {{ADCFILE long.wav}} -access 0
p METHOD hmm
"""

KALDI_FEATURES = """
compute-mfcc-feats --dither=0 --use-energy=false scp:many/wav.scp ark:many/mfcc.ark
apply-cmvn --utt2spk=ark:many/utt2spk ark:many/cmvn.ark ark:many/mfcc.ark ark:many/feats.ark
add-deltas ark:many/feats.ark ark:many/mono.ark
"""
KALDI_MEANS = """
compute-mfcc-feats --dither=0 --use-energy=false scp:many/wav.scp ark,scp:many/mfcc.ark,many/mfcc.scp
compute-cmvn-stats --spk2utt=ark:many/spk2utt scp:many/mfcc.scp ark:many/cmvn.ark
"""
KALDI_ALIGN = f"""
compile-train-graphs mono/tree mono/final.mdl lang/L.fst ark:many/text.int ark:many/graphs.ark
gmm-align-compiled {SCALES} --beam=10 --retry-beam=40 mono/final.mdl ark:many/graphs.ark \
  ark:many/mono.ark ark:many/ali.ark
"""
KALDI_ACCUMULATE = "gmm-acc-stats-ali mono/final.mdl ark:many/mono.ark ark:many/ali.ark many/acc"


def rows(work: Path) -> Iterator[Row]:
    workspace = an4_workspace(work)
    (workspace / "prepare" / "featdesc").write_text("$fes readADC ADC $arg(ADCFILE) -offset mean\n")

    def ours(script: str) -> Timing:
        (workspace / "script.tcl").write_text(STARTUP + script)
        return measure([*PYJANUS, "script.tcl", "."], workspace, 1)

    kaldi = Recipe(work)
    kaldi.monophones()
    kaldi.data("many", "trainIDs", REPEATS)
    measure_kaldi(KALDI_MEANS, kaldi.folder, 1)
    ours(MODEL)
    ids = workspace / "prepare" / "trainIDs"
    keys = ids.read_text()
    ids.write_text(keys * REPEATS)

    tasks = {
        "Viterbi alignment": ("mkdir [set folder aligned-[pid]]\n" + LOOP.replace("BODY", ALIGN), KALDI_ALIGN),
        "Accumulation along labels": (LOOP.replace("BODY", ACCUMULATE) + SAVE_ACCUMULATORS, KALDI_ACCUMULATE),
    }
    for task, (script, peer) in tasks.items():
        runs = partial(ours, script), partial(measure_kaldi, KALDI_FEATURES + peer, kaldi.folder, 1)
        yield compare(task, *in_turns(*runs), "2")

    _join_recordings(workspace, [kaldi.records[key] for key in keys.split()], seconds=600)
    for method in ("viterbi", "fwdBwd"):
        timing = ours(LONG.replace("METHOD", method))
        yield Row(
            f"{method} on a ten-minute utterance", f"{timing.seconds:.2f} s, {timing.peak_mb:.0f} MB", target="1,000 MB"
        )


def _join_recordings(workspace: Path, records: list[dict[str, str]], seconds: float) -> None:
    import soundfile

    words = []
    with soundfile.SoundFile(workspace / "exp" / "long.wav", "w", 16000, 1) as joined:
        for record in records:
            if joined.frames < 16000 * seconds:
                joined.write(soundfile.read(workspace / "data" / "audio" / record["adc"], dtype="int16")[0])
                words.append(record["text"])
    (workspace / "exp" / "long.txt").write_text(" ".join(words))

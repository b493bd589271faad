"""PLDA beside Kaldi, file to file: 6,000 speakers, about 375,000 vectors of 256."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import PYJANUS, Row, compare, in_turns, measure, measure_kaldi
from pyjanus.files.atomic import write_lines
from pyjanus.kaldi.tables import write_ark
from pyjanus.plda import PLDA
from pyjanus.plda.backend import PldaBackend
from pyjanus.plda.scores import Scores

DIM, SPEAKERS, ENROLLED, TESTED, DENSE, SLICE = 256, 6000, 5000, 20_000, 5000, 100_000


def make_data(work):
    rng = np.random.default_rng(0)
    mixing = (np.eye(DIM) + rng.normal(size=(DIM, DIM)) / 40).astype(np.float32)
    deviations = np.sqrt(0.02 + 2 * np.exp(-np.arange(DIM) / 40)).astype(np.float32)

    def vectors(voice, count):
        return (voice + rng.standard_normal((count, DIM), np.float32)) @ mixing

    voices = rng.standard_normal((SPEAKERS + ENROLLED, DIM), np.float32) * deviations
    keys = {f"s{s:05}": [f"s{s:05}-u{u:03}" for u in range(rng.integers(5, 121))] for s in range(SPEAKERS)}
    entries = (
        zip(names, vectors(voice, len(names)), strict=True) for names, voice in zip(keys.values(), voices, strict=False)
    )
    write_ark(f"ark,scp:{work}/train.ark,{work}/train.scp", (entry for speaker in entries for entry in speaker))
    write_lines(work / "utt2spk", (f"{name} {speaker}" for speaker, names in keys.items() for name in names))
    write_lines(work / "spk2utt", (f"{speaker} {' '.join(names)}" for speaker, names in keys.items()))
    new = voices[SPEAKERS:]
    write_ark(work / "enrol.ark", ((f"e{n:05}", row) for n, row in enumerate(vectors(new, ENROLLED))))
    tests = vectors(new[np.arange(TESTED) % ENROLLED], TESTED)
    write_ark(work / "test.ark", ((f"t{n:06}", row) for n, row in enumerate(tests)))
    for name, count in (("slice", SLICE), ("trials", 500_000)):
        write_trials(work / name, count, labelled=False)


def write_trials(file, count, labelled):
    """Pairs in random order, the slowest to score."""
    rng = np.random.default_rng(count)
    with open(file, "w") as stream:
        for _ in range(count // 100_000):
            enrol, test = rng.integers(ENROLLED, size=100_000), rng.integers(TESTED, size=100_000)
            enrol[::20] = test[::20] % ENROLLED
            labels = np.where(enrol == test % ENROLLED, " target", " nontarget") if labelled else np.full(100_000, "")
            stream.writelines(map("e{:05} t{:06}{}\n".format, enrol.tolist(), test.tolist(), labels.tolist()))


def run(work, script, repeats=3):
    (work / "job.tcl").write_text(script)
    return measure([*PYJANUS, "job.tcl"], work, repeats)


def fastest(*functions):
    """In turns, so that a change in the machine's load meets all alike."""
    seconds = np.zeros((5, len(functions)))
    for turn, position in np.ndindex(seconds.shape):
        started = time.process_time()
        functions[position]()
        seconds[turn, position] = time.process_time() - started
    return seconds.min(axis=0)


def rows(work: Path) -> Iterator[Row]:
    make_data(work)
    train = "PLDA plda; plda accuVectors {} utt2spk; plda update {}; plda save ours.plda"
    for source, target in (("ark:train.ark", "5, under 400 MB"), ("scp:train.scp", "")):
        peer = partial(measure_kaldi, f"ivector-compute-plda ark:spk2utt {source} kaldi.plda", work, 1)
        ours, kaldi = in_turns(partial(run, work, train.format(source, "-iter 10"), 1), peer)
        yield compare(f"train, 10 iterations, {source[:3]}", ours, kaldi, target)
    ours, kaldi = in_turns(partial(run, work, train.format(source, ""), 1), peer)
    yield compare("train to convergence, scp (Kaldi: 10 iterations)", ours, kaldi)

    write_trials(work / "held-out", 500_000, labelled=True)
    errors = []
    for file in ("ours.plda", "kaldi.plda"):
        backend = PldaBackend()
        backend.load(work / file)
        backend.score_trials(work / "enrol.ark", work / "test.ark", work / "held-out", work / "ours.scores")
        errors.append(f"{Scores(work / 'ours.scores', work / 'held-out').eer():.3%}")
    yield Row("held-out EER of those two models", *errors, target="no worse")

    score = "PLDA plda; plda load kaldi.plda; plda scoreTrials enrol.ark test.ark {} ours.scores"
    kaldi_score = "ivector-plda-scoring kaldi.plda ark:enrol.ark ark:test.ark {} kaldi.scores"
    peer = partial(measure_kaldi, kaldi_score.format("trials"), work, 1)
    ours, kaldi = in_turns(partial(run, work, score.format("trials"), 1), peer)
    yield compare("500,000 trials", ours, kaldi, "5")
    ours, theirs = (np.loadtxt(work / name, usecols=2) for name in ("ours.scores", "kaldi.scores"))
    yield Row("largest difference from Kaldi's scores", f"{np.abs(ours - theirs).max():.1e}", target="1e-4")

    model = PLDA()
    model.plda_read(work / "kaldi.plda")
    enrol, test = model.transform_ivector(np.random.default_rng(1).normal(size=(2 * DENSE, DIM))).reshape(2, DENSE, DIM)
    counts = np.arange(DENSE) % 100 + 1
    with threadpool_limits(1):
        product, dense, counted = fastest(
            lambda: enrol @ test.T,
            lambda: model.score_matrix(enrol, 1, test),
            lambda: model.score_matrix(enrol, counts, test),
        )
    for task, seconds in (("dense 5,000 x 5,000", dense), ("the same, 100 different counts", counted)):
        yield Row(task, f"{seconds:.2f} s", f"one product: {product:.2f} s", f"{product / seconds:.2f}", "0.67")
    a_trial = (kaldi.cpu_seconds - measure_kaldi(kaldi_score.format("slice"), work, 2).cpu_seconds) / (500_000 - SLICE)
    whole = a_trial * DENSE**2
    yield Row("the same, beside Kaldi on a slice", f"{dense:.2f} s", f"{whole:.0f} s", f"{whole / dense:.0f}")

    evaluate = "Scores s ours.scores many; s calibrate [s calibration]; puts [s]"
    for count in (1_000_000, 10_000_000):
        write_trials(work / "many", count, labelled=True)
        for task, script in (("score", score.format("many")), ("calibrate and evaluate", evaluate)):
            timing = run(work, script, 1)
            yield Row(
                f"{task} {count:,} trials", f"{timing.cpu_seconds:.2f} s, {timing.peak_mb:.0f} MB", target="linear"
            )

"""Two front ends beside Kaldi's, the feature store, and each FeatureSet method on a short and a one-hour input."""

import timeit
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import pyjanus
from benchmarks.harness import PYJANUS, Row, Timing, an4_workspace, compare, in_turns, measure, measure_kaldi
from pyjanus.audio.files import write_audio
from pyjanus.tcl.binder import BINDINGS

REPEATS = 10
SETUP = """
    FeatureSet fs
    [FBMatrix mel] mel -N 23 -p 257
    [FMatrix dct] cosine 13 23 -type 1
    [FMatrix lda] cosine 40 117 -type 1
    foreach name {mel dct lda} { fs FMatrix $name $name }
"""
CORPUS = """
    fs setAccess @../prepare/feataccess
    DBase db ../prepare/dbase.dat
    set keys [read [open ../prepare/trainIDs]]
"""
READ = "$fes readADC ADC $arg(ADCFILE) -offset mean\n"
CEPSTRA = """
    $fes spectrum FFT ADC 25ms
    $fes filterbank MEL FFT $fes:mel.data
    $fes log MEL MEL 1 1
    $fes matmul CEP MEL $fes:dct.data
    $fes meansub CEP CEP
"""
KALDI_CEPSTRA = """
    compute-mfcc-feats --dither=0 scp:wav.scp ark:mfcc.ark
    compute-cmvn-stats ark:mfcc.ark ark:cmvn.ark
    apply-cmvn ark,s,cs:cmvn.ark ark:mfcc.ark ark:normal.ark
"""
FRONT_ENDS = {
    "16 mel bands": (
        "$fes adc2mel FEAT ADC 16ms",
        "compute-fbank-feats --num-mel-bins=16 --frame-length=16 --dither=0 scp:wav.scp ark:/dev/null",
    ),
    "cepstra with deltas": (
        CEPSTRA + "$fes delta D CEP; $fes delta DD D; $fes merge FEAT CEP D DD",
        KALDI_CEPSTRA + "add-deltas --delta-window=1 ark:normal.ark ark:/dev/null",
    ),
    "cepstra, stacked and projected": (
        CEPSTRA + "$fes adjacent STACK CEP -delta 4; $fes matmul FEAT STACK $fes:lda.data",
        KALDI_CEPSTRA
        + "splice-feats ark:normal.ark ark:stack.ark; transform-feats lda.mat ark:stack.ark ark:/dev/null",
    ),
}
CALLS = """
    readADC ADC {work}/a.wav -offset mean
    readADC X {work}/a.flac
    readADC X {work}/a.raw
    readADC X {work}/a.ul
    writeADC ADC {work}/out.wav
    resample X ADC 11.025
    downsample X ADC
    offset X ADC
    lin X ADC 0.5 0
    adc2pow POW ADC 25ms
    peak X ADC 16ms
    maxpeak X ADC 16ms
    zero X ADC 16ms
    adc2mel X ADC 16ms
    spectrum FFT ADC 25ms
    VTLN X FFT 1.1
    filterbank MEL FFT mel
    log LOG MEL 1 1
    alog X MEL 1 4
    matmul CEP LOG dct
    lin X CEP 2 1
    exp X CEP 1 0.1
    pow X MEL 1 0.33
    meansub X CEP -a 2 -weight POW
    offset X CEP -a 2
    normframe X CEP
    mul X CEP CEP
    split X CEP 1 12
    cut X CEP 10 end
    shift X CEP
    delta X CEP
    merge X CEP CEP CEP
    adjacent STACK CEP -delta 4
    matmul X STACK lda
    export CEP {work}/a.npy
    export CEP {work}/a.ark
    read X {work}/a.npy
"""


def rows(work: Path) -> Iterator[Row]:
    with threadpool_limits(1):
        yield from method_rows(work)
        yield from front_end_rows(work)


def front_end_rows(work: Path) -> Iterator[Row]:
    step = an4_workspace(work, REPEATS) / "step"
    keys = (step / "../prepare/trainIDs").read_text().split()
    (step / "wav.scp").write_text("".join(f"{n:06} ../data/audio/{key}.wav\n" for n, key in enumerate(keys)))
    (step / "lda.mat").write_text("[\n" + ("0.1 " * 117 + "\n") * 40 + "]\n")

    def run(description: str, loop: str, repeats: int = 3) -> Timing:
        (step / "run.tcl").write_text(f"{SETUP}{CORPUS}fs setDesc {{{READ}{description}}}\n{loop}")
        return measure([*PYJANUS, "run.tcl"], step, repeats)

    start_up = run("", "").cpu_seconds
    for name, (description, kaldi) in FRONT_ENDS.items():
        ours, peer = in_turns(
            partial(run, description, "foreach key $keys { fs eval [db get $key] }", 1),
            partial(measure_kaldi, kaldi, step, 1),
            rounds=3,
        )
        yield compare(f"{name}, {len(keys):,} utterances, whole process", ours, peer, "2")
        each, peer_each = (ours.cpu_seconds - start_up) / len(keys), peer.cpu_seconds / len(keys)
        ratio = f"{peer_each / each:.2f}"
        yield Row("  an utterance, without start-up", duration(each), duration(peer_each), ratio, "2.5")
    loop = "FeatureStore store fs FEAT cache; foreach key $keys { store eval [db get $key] }"
    stored = run(description, loop)
    yield Row("  an utterance, from a FeatureStore", duration((stored.cpu_seconds - start_up) / len(keys)))


def method_rows(work: Path) -> Iterator[Row]:
    """Each input's time through Tcl and from Python, and the most memory that the hour's call holds at once."""
    short, hour = time_methods(work, 2.65, repeats=100), time_methods(work, 3600, repeats=2)
    for call, (tcl, python, _) in short.items():
        long_tcl, long_python, megabytes = hour[call]
        times = f"{duration(tcl)} / {duration(python)}; {duration(long_tcl)} / {duration(long_python)}"
        yield Row(f"{call.replace('{work}/', '')} (2.65 s; 1 h: Tcl / Python)", f"{times}, {megabytes:.0f} MB")


def time_methods(work: Path, seconds: float, repeats: int) -> dict[str, tuple[float, float, float]]:
    noise = np.convolve(np.random.default_rng(0).normal(20, 200, 16000), np.ones(5), "same").astype(np.int16)
    for suffix in ("wav", "flac", "raw", "ul"):
        write_audio(work / f"a.{suffix}", np.resize(noise, int(16000 * seconds)), 16000)
    results = {}
    with pyjanus.Interpreter() as janus:
        janus.eval(SETUP)
        binding = BINDINGS[pyjanus.FeatureSet]
        for call in map(str.strip, CALLS.strip().splitlines()):
            method, *words = (word.format(work=work) for word in call.split())
            arguments, keywords = binding.signature(method).parse(words, janus.registry)
            in_python = partial(getattr(janus["fs"], binding.methods[method]), *arguments, **keywords)
            tracemalloc.start()
            in_python()
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            in_tcl = min(float(janus.call("time", ["fs", method, *words]).split()[0]) for _ in range(repeats)) / 1e6
            results[call] = in_tcl, min(timeit.repeat(in_python, number=1, repeat=repeats)), megabytes
    return results


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:.0f} ms"

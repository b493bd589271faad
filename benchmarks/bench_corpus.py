"""DBase, label files, the demo's workspace and the importer."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyjanus
from benchmarks.harness import PYJANUS, ROOT, Row, an4_workspace, compare, measure, measure_kaldi
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_lines
from pyjanus.labels.frames import read_frame_labels

LOOK_UPS = 20_000


def rows(work: Path) -> Iterator[Row]:
    for count in (100_000, 1_000_000):
        yield from _dbase(work, count)
    for count in (2_000, 20_000):
        yield _ctm(work, count)
    lay_out = "import tempfile, pyjanus.demo; pyjanus.demo.make_workspace(tempfile.mkdtemp(dir='.'))"
    timing = measure([sys.executable, "-c", lay_out], work)
    yield Row("lay out the demo's workspace", f"{timing.cpu_seconds:.2f} s, {timing.peak_mb:.0f} MB", target="2 s")
    an4 = an4_workspace(work)
    yield _frame_labels(an4)
    yield _import(an4)


def _fastest(job: Callable[[], object]) -> float:
    def once() -> float:
        started = time.process_time()
        job()
        return time.process_time() - started

    return min(once() for _ in range(3))


def _dbase(work: Path, count: int) -> Iterator[Row]:
    line = "u{0} {{{{utt u{0}}} {{speaker s{1}}} {{adc u{0}.wav}} {{text ONE TWO THREE FOUR FIVE}}}}"
    data = work / f"{count}.dat"
    write_lines(data, (line.format(number, number // 100) for number in range(count)))
    (work / "open.tcl").write_text(f"[DBase db] open {data.name}\n")
    timing = measure([*PYJANUS, "open.tcl"], work)
    yield Row(f"open a DBase of {count:,}", f"{timing.cpu_seconds:.2f} s, {timing.peak_mb:.0f} MB")
    keys = [f"u{number}" for number in range(0, count, count // LOOK_UPS)]
    with pyjanus.Interpreter() as janus:
        janus["db"] = db = pyjanus.DBase(data)
        janus.call("set", "keys", keys)
        tcl = _fastest(lambda: janus.eval("foreach key $keys {db get $key}")) / len(keys)
        python = _fastest(lambda: [db[key] for key in keys]) / len(keys)
    yield Row(f"get a record of {count:,}", f"{1e6 * tcl:.1f} µs in Tcl, {1e6 * python:.1f} µs as a dict")


def _ctm(work: Path, count: int) -> Row:
    file, phones = work / f"{count}.ctm", 30
    write_lines(file, (f"u{key} 1 {n / 10} 0.1 P{n}" for key in range(count) for n in range(phones)))
    models = {name: index for index, name in enumerate(f"P{n}-{part}" for n in range(phones) for part in "bme")}
    started = time.process_time()
    for key in range(count):
        read_frame_labels(file, models, 10 * phones, start=0, shift=0.01, key=f"u{key}")
    seconds = time.process_time() - started
    return Row(f"labels from one CTM of {count:,} utterances", f"{1e6 * seconds / count / phones / 10:.2f} µs a frame")


def _frame_labels(an4: Path) -> Row:
    models = {line.split()[0]: number for number, line in read_lines(an4 / "inienv" / "dss-desc")}
    files = list(map(str, (an4 / "data" / "labels").iterdir()))

    def read_all() -> int:
        return sum(len(read_frame_labels(file, models, 10_000, start=0, shift=0.01, partial=True)[0]) for file in files)

    return Row("read AN4's frame labels", f"{1e6 * _fastest(read_all) / read_all():.2f} µs a frame", target="0.2 µs")


def _import(an4: Path) -> Row:
    """The peer only copies the audio; the importer also checks everything and writes the descriptions."""
    db, step = pyjanus.DBase(an4 / "prepare" / "dbase.dat"), an4 / "step"
    write_lines(step / "wav.scp", (f"{key} ../data/audio/{db[key]['adc']}" for key in db))
    write_lines(step / "copies.scp", (f"{key} copies/{key}.wav" for key in db))
    for table, field in {"text": "text", "utt2spk": "speaker"}.items():
        write_lines(step / table, (f"{key} {db[key][field]}" for key in db))
    script = ROOT / "scripts" / "import-corpus.tcl"
    ours = min(measure([*PYJANUS, script, ".", "../prepare/dict", f"ws{run}"], step, 1) for run in range(3))
    peer = measure_kaldi("rm -rf copies; mkdir copies; wav-copy scp:wav.scp scp:copies.scp", step)
    return compare("import AN4 (Kaldi: wav-copy alone)", ours, peer)

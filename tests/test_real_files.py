"""Every reader against files as people really have them: untidy, damaged, or of another kind."""

import gzip
import re
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pyjanus
from pyjanus import JanusError, set_encoding
from pyjanus.acoustic import weight_files
from pyjanus.files import text
from pyjanus.files.lists import quote, split_list
from pyjanus.files.stored import StoredFormat
from pyjanus.labels.timed import read_segments
from pyjanus.lexicon.lexicon_files import read_lexicon
from tests.readers import BINARIES, SETUP, TEXTS, write_inputs

FIXTURES = Path(__file__).parent / "fixtures"
BOM = "\ufeff"
HABITS = {
    "CRLF": lambda sample: sample.replace("\n", "\r\n"),
    "CR": lambda sample: sample.replace("\n", "\r"),
    "BOM": lambda sample: BOM + sample,
    "joined files with a BOM each": lambda sample: BOM + sample.replace("\n", "\n" + BOM),
    "tabs": lambda sample: sample.replace(" ", "\t"),
    "trailing blanks": lambda sample: re.sub(r"(?<!\\)\n", " \t\n", sample),
    "indented": lambda sample: "  " + sample.replace("\n", "\n  "),
    "blank lines": lambda sample: "\n" + re.sub(r"(?<!\\)\n", "\n\n \n", sample),
    "no final newline": str.rstrip,
}
FILE = "dossier é/the file"


class Bench:
    def __init__(self, janus, reader):
        write_inputs()
        Path(FILE).parent.mkdir()
        janus.eval(SETUP)
        self.janus, self.reader = janus, reader

    def read(self, data, file=FILE):
        """What the object shows after reading; or else the refusal, which must be clear and change nothing."""
        Path(file).write_bytes(data.encode() if isinstance(data, str) else data)
        self.janus.call("set", "f", file)
        self.janus.eval(self.reader.start)
        before = self.janus.eval(self.reader.show)
        try:
            self.janus.eval(self.reader.read)
        except JanusError as error:
            assert file in str(error), data
            assert not re.search(r"[\n\0]|\wError", str(error)), data
            assert self.janus.eval(self.reader.show) == before
            return error
        return self.janus.eval(self.reader.show)

    def read_clean(self, data):
        self.janus.eval(self.reader.start)
        before, after = self.janus.eval(self.reader.show), self.read(data)
        assert isinstance(after, str), after
        assert after != before
        return after

    def refusal(self, data, file=FILE):
        outcome = self.read(data, file)
        assert isinstance(outcome, JanusError), data
        return str(outcome)


@pytest.fixture(params=TEXTS)
def reading(request, janus, monkeypatch):
    monkeypatch.setattr(text, "_default", "utf-8")
    return Bench(janus, TEXTS[request.param])


@pytest.fixture(params=BINARIES)
def loading(request, janus):
    bench = Bench(janus, BINARIES[request.param])
    janus.eval(f"set f sample; {bench.reader.save}")
    bench.sample = Path("sample").read_bytes()
    return bench


def test_untidy_text_reads_as_clean_text_does(reading):
    sample, comment = reading.reader.sample, reading.reader.comment
    clean = reading.read_clean(sample)
    outcomes = {name: reading.read(habit(sample)) for name, habit in HABITS.items()}
    if comment:
        outcomes["comments"] = reading.read(f"{comment}\n" + sample.replace("\n", f"\n {comment}\n", 1))
    if "fgets" not in reading.reader.read:  # it marks its file in place
        outcomes["gzip"] = reading.read(gzip.compress(sample.encode()), FILE + ".gz")
    assert {name: outcome for name, outcome in outcomes.items() if outcome != clean} == {}


def test_latin_1_needs_the_setting(reading):
    sample = reading.reader.sample
    clean = reading.read_clean(sample)
    if not sample.isascii():
        line = 1 + sample.lower().partition("é")[0].count("\n")
        assert re.search(rf"{FILE}:{line}: .*--encoding", reading.refusal(sample.encode("latin-1")))
    set_encoding("latin-1")
    write_inputs("latin-1")
    assert reading.read(sample.encode("latin-1")) == clean
    assert reading.read(BOM.encode() + sample.encode("latin-1")) == clean


def test_a_file_of_another_kind_is_refused_as_text(reading):
    packed = gzip.compress(reading.reader.sample.encode())
    reading.refusal(Path("frames.npy").read_bytes())
    reading.refusal(packed[:-12], FILE + ".gz")
    assert re.search(r"must end in \.gz|not a (Kaldi archive|PLDA model)", reading.refusal(packed))
    if not reading.reader.free_form:
        for data in ("", "\n \n", BOM, "<html>\n<p>404: the page was not found</p>\n"):
            reading.refusal(data)
        reading.refusal("; nothing but a comment\n")


def test_damaged_text_reads_or_is_refused_by_name(reading):
    sample = reading.reader.sample
    if "setDesc" in reading.reader.read:  # a program, which fails only when it runs
        reading.refusal(sample + "if {1} {\n")
        return
    for size in range(0, len(sample), 1 + len(sample) // 60):
        reading.read(sample[:size])
    pieces = st.sampled_from([*'{}"\\[]$ \n-.;#=²\xa0\x1c', "", "nan", "1e999", "9" * 30, "9" * 5000])

    @settings(max_examples=30)
    @given(st.integers(0, len(sample)), st.integers(0, 3), pieces)
    def check(position, size, piece):
        reading.read(sample[:position] + piece + sample[position + size :])

    check()


def test_a_binary_file_loads_whole_or_not_at_all(loading):
    sample = loading.sample
    clean = loading.read_clean(sample)
    assert loading.read(gzip.compress(sample), FILE + ".gz") == clean
    for size in {*range(0, len(sample), 1 + len(sample) // 20), len(sample) - 1}:
        # An archive has no count of its entries, so one that ends between two is whole.
        if not (sample.startswith(b"a1 ") and size and re.match(rb"(a|c|\xc3\xa9)\d ", sample[size:])):
            loading.refusal(sample[:size])
    for other in (b"some words\n", Path("v.ark" if "X" in loading.reader.read else "frames.npy").read_bytes()):
        loading.refusal(other)


def test_a_huge_size_in_a_header_takes_no_memory(loading):
    sample = loading.sample
    loading.read_clean(sample)
    tracemalloc.start()
    try:
        # numpy itself reserves, but never touches, the header that a later npy version claims.
        for position in range(8 if sample.startswith(b"\x93NUMPY") else 0, min(len(sample) - 4, 48)):
            for order in "<>":
                loading.read(sample[:position] + struct.pack(order + "i", 2**31 - 2) + sample[position + 4 :])
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


ODD = [
    "O'CLOCK",
    "$",
    "(",
    "A(2)",
    "+BREATH+",
    '"',
    "[noise]",
    "[exit]",
    "$x",
    '"A',
    'B"',
    "#1",
    ";x",
    "{",
    "\\",
    "ÉTÉ",
]
JOURNEY = r"""
set x evaluated
Dictionary odd phones tags
foreach word [list A {*}$words] { odd add $word [expr {$word eq {$} ? "SIL" : "A É"}] }
odd write dict; Dictionary again phones tags; again read dict
DBase db; db open odd.dat -mode rwc
foreach word $words { db add $word [list [list text {*}$words] [list one $word]] }
db close; db open odd.dat
HMM long again amo
fs setDesc {$fes read X long.npy; set ::seen $arg(text)}
set heard [parallelForeach key [db list] -jobs 2 {
    makeArray record [db get $key]
    fs eval [db get $key]
    long make $record(text)
    list $record(one) $record(text) $::seen
}]
fs eval [db get ÉTÉ]
long make $words -variants 0; p flatStart long; p bsave labels
p reset; p bload labels -hmm long
p writeCTM ctm; p writeTextGrid grid
Vocab v -dictionary again -acousticModel amo; v write vocab
Vocab v2 vocab -dictionary again -acousticModel amo
Lm lm v2; lm estimate [list $words]; lm write arpa; Lm lm2 v2 arpa; lm2 write arpa2
WordErrors errors; errors add u $words $words
writeLines list $words
"""


def test_odd_words_stay_text_wherever_they_travel(janus):
    write_inputs()
    np.save("long.npy", np.random.default_rng(0).normal(size=(80, 2)))
    janus.eval(SETUP)
    janus.call("set", "words", tuple(ODD))
    janus.eval(JOURNEY)
    assert list(janus["again"]) == ["A", *ODD]
    assert list(janus["db"]) == ODD
    for word, result in zip(ODD, split_list(janus.eval("set heard")), strict=True):
        one, said, seen = split_list(result)
        assert (one, split_list(said), split_list(seen)) == (word, ODD, ODD)
    spelt = [word.removesuffix("(2)") for word in ODD]
    assert [segment.label for segment in read_segments("ctm", "ctm")] == spelt
    assert [segment.label for segment in read_segments("grid", "textgrid", tier="words")] == spelt
    assert list(janus["v2"]) == list(janus["v"]) == ["A", *(word for word in ODD if word not in ("$", "(", "A(2)"))]
    assert Path("arpa").read_bytes() == Path("arpa2").read_bytes()
    assert set(janus["v"].spoken) <= set(Path("arpa").read_text("utf-8").split())


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_program_reads_every_kind_in_the_c_locale(janus, run, encoding):
    bench, script, expected = Bench(janus, None), [SETUP], []
    for index, bench.reader in enumerate(TEXTS.values()):
        sample, start, read, show = bench.reader[:4]
        if "bytes" not in show:
            expected.append(bench.read_clean(sample))
            Path(f"{FILE}{index}").write_bytes(sample.replace("\n", "\r\n").encode(encoding))
            script.append(f"set f {{{FILE}{index}}}; {start}; {read}; lappend shown [{show}]")
    script.append("set c [open shown w]; puts $c $shown; close $c")
    Path("é.tcl").write_bytes("\r\n".join(script).encode(encoding))
    set_encoding(encoding)
    try:
        write_inputs(encoding)
    finally:
        set_encoding("utf-8")
    result = run("--encoding", encoding, "é.tcl", env={"LC_ALL": "C"})
    assert result.returncode == 0, result.stderr
    assert split_list(Path("shown").read_text(encoding)) == expected


@pytest.mark.parametrize(
    "kind",
    [
        kind
        for kind, reader in TEXTS.items()
        if reader.read == "x read $f" and kind not in ("ARPA", "Vocab", "QuestionSet")
    ],
)
def test_whatever_a_description_holds_survives_writing(janus, kind):
    reader = TEXTS[kind]
    bench = Bench(janus, reader)
    first = re.match(r"[^ \n]*", reader.sample)[0]

    @settings(max_examples=15)
    @given(st.text('aé;#"{}\\$[(', min_size=1, max_size=4))
    def check(name):
        written = bench.read(reader.sample.replace(first, quote(name), 1))
        if isinstance(written, str):
            Path("written").write_text(written, encoding="utf-8")
            assert janus.eval(f"{reader.start.partition(';')[0]}; x read written; {reader.show}") == written

    check()


@given(arrays(np.float32, (2, 3, 2), elements=st.floats(2**-20, 2**20, width=32)), st.text("aé $", min_size=1))
def test_weights_read_back(values, name):
    weight_files.write_codebooks("cbs", [weight_files.CodebookWeights(name, -values[0], values[1])])
    np.testing.assert_equal(weight_files.read_codebooks("cbs"), [(name, -values[0], values[1])])
    costs = -np.log(values.ravel() / values.sum())
    weight_files.write_distributions("dss", [weight_files.DistribWeights(name, "cb", 3.0, costs)])
    np.testing.assert_equal(weight_files.read_distributions("dss"), [(name, "cb", 3.0, costs)])


def test_every_stored_format_has_a_fixture_that_opens():
    sources = "".join(file.read_text("utf-8") for file in Path(pyjanus.__file__).parent.rglob("*.py"))
    opened = set()
    for file in FIXTURES.rglob("*"):
        if file.is_file() and (start := re.match(rb"PYJANUS (.+) \d+\n", file.read_bytes())):
            opened.add(start[1].decode())
            StoredFormat(start[1].decode(), version=99).load(file)
    kinds = set(re.findall(r'StoredFormat\("([^"]+)"', sources))
    assert kinds and kinds <= opened


def test_the_fixtures_of_janus_matrices():
    matrix, vector = pyjanus.FMatrix(), pyjanus.FVector()
    matrix.bload(FIXTURES / "files" / "sample.fmat")
    vector.bload(FIXTURES / "files" / "sample.fvec")
    assert (np.asarray(matrix).tolist(), np.asarray(vector).tolist()) == ([[1, 2.5], [-3, 4]], [1, 2.5, -3])


def test_a_dollar_in_a_transcript_is_silence_only_if_the_lexicon_says_so():
    for entry, word in (("$ {{SIL WB}}", "$"), ("$ D AA L ER", "$_")):
        Path("lexicon").write_text(f"A AH\n{entry}\n")
        assert [found.word for found in read_lexicon("lexicon").fit(["a", "$"])] == ["A", word]

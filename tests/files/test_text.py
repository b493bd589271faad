import bz2
import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError, set_encoding
from pyjanus.files import text
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_lines

CLEAN = "één a\n; comment\n\nO'CLOCK\xa0b\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("f", CLEAN.encode()),
        ("f", CLEAN.encode("utf-8-sig")),
        ("f", CLEAN.replace("\n", "\r\n").encode()),
        ("f", CLEAN.replace("\n", "\r").encode()),
        ("f", CLEAN.replace("\n", " \t\n ").encode()),
        ("f", CLEAN.rstrip().encode()),
        ("f.gz", gzip.compress(CLEAN.encode())),
        ("f.bz2", bz2.compress(CLEAN.encode())),
    ],
)
def test_files_as_people_save_them(name, data):
    Path(name).write_bytes(data)
    assert list(read_lines(name)) == [(1, "één a"), (4, "O'CLOCK\xa0b")]


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("f", b" \n", "f: the file is empty"),
        ("f", b"a\n\xe9\n", "f:2: byte 0xE9 is not UTF-8 text.*--encoding"),
        ("f", CLEAN.encode("utf-16"), "UTF-16"),
        ("f.gz", b"plain", "f.gz: cannot be unpacked"),
        ("f.gz", gzip.compress(CLEAN.encode())[:-9], "f.gz: cannot be unpacked"),
        ("f.bz2", b"plain", "f.bz2: cannot be unpacked"),
        ("f.Z", b"", "gunzip"),
    ],
)
def test_refusals(name, data, problem):
    Path(name).write_bytes(data)
    with pytest.raises(JanusError, match=problem):
        list(read_lines(name))


def test_line_numbers_hold_across_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 3)

    @given(st.lists(st.text("abé", max_size=7)))
    def check(lines):
        write_lines("f", lines)
        assert list(read_lines("f", may_be_empty=True)) == [each for each in enumerate(lines, 1) if each[1]]

    check()


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 8)
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 100)
    Path("f").write_text("a\n" + "b" * 1000)
    with pytest.raises(JanusError, match="f:2: the line is longer"):
        list(read_lines("f"))


def test_the_encoding_serves_reading_and_writing(monkeypatch):
    monkeypatch.setattr(text, "_default", "utf-8")
    set_encoding("latin-1")
    write_lines("f", ["é"])
    with pytest.raises(JanusError, match="cannot be written in iso8859-1"):
        write_lines("f", ["字"])
    assert (Path("f").read_bytes(), list(read_lines("f"))) == (b"\xe9\n", [(1, "é")])
    with pytest.raises(JanusError, match="not a superset of ASCII"):
        set_encoding("utf-16")

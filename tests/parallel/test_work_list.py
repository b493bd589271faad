import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError, set_encoding
from pyjanus.files.text import read_lines
from pyjanus.parallel.work_list import fgets


def drain(file="list"):
    return list(iter(lambda: fgets(file), ""))


def test_a_line_is_marked_as_janus_marks_it():
    Path("list").write_text("#one\n\ntwo 2\nthree\n")
    assert fgets("list") == "two 2"
    assert Path("list").read_text() == "#one\n\n#wo 2\nthree\n"
    assert (fgets("list"), fgets("list"), fgets("list")) == ("three", "", "")


@given(
    st.lists(st.text('ab#; \t$[{"é語\u00a0', max_size=6), max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_the_lines_are_those_that_every_reader_sees(lines, ending, start):
    Path("list").write_bytes((start + ending.join(lines)).encode())
    expected = [line for _, line in read_lines("list", comments=("#", ";"), may_be_empty=True)]
    assert drain() == expected
    assert not list(read_lines("list", comments=("#", ";"), may_be_empty=True))


def test_a_list_that_is_written_anew_starts_again():
    for _ in range(2):
        Path("list").write_text("a\nb\nc\n")
        assert [fgets("list"), fgets("list")] == ["a", "b"]
    Path("list").write_text("x\n#\n")
    assert drain() == ["x"]


def test_another_encoding():
    Path("list").write_bytes(b"a\n\xe9t\xe9\n")
    assert fgets("list") == "a"
    with pytest.raises(JanusError, match="list:2: .*--encoding"):
        fgets("list")
    set_encoding("latin-1")
    try:
        assert drain() == ["été"]
    finally:
        set_encoding("utf-8")


@pytest.mark.parametrize(
    ("name", "data", "message"), [("list", "a\n".encode("utf-16"), "not a text file"), ("list.gz", b"a", "compressed")]
)
def test_a_file_of_another_kind_is_left_alone(name, data, message):
    Path(name).write_bytes(data)
    with pytest.raises(JanusError, match=message):
        fgets(name)
    assert Path(name).read_bytes() == data


def test_eight_competing_processes_get_each_line_once():
    lines = [f"utt{number}" for number in range(4000)]
    Path("list").write_text("\n".join(lines))
    Path("job.tcl").write_text("""
        puts [fgets list]
        gets stdin
        while {[set utt [fgets list]] ne ""} { puts $utt }
    """)
    command = [sys.executable, "-m", "pyjanus", "job.tcl"]
    jobs = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    taken = [job.stdout.readline().strip() for job in jobs]
    for job in jobs:
        job.stdin.close()
    for job in jobs:
        with job:
            taken += job.stdout.read().split()
    assert sorted(taken) == sorted(lines)

import json
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pyjanus import JanusError
from pyjanus.files import binary
from pyjanus.files.binary import pack_string, read_binary
from pyjanus.files.stored import StoredFormat

SAMPLE = StoredFormat("sample kind")
FIXTURE = Path(__file__).parent.parent / "fixtures" / "files" / "sample.stored"
ARRAYS = arrays.arrays(
    st.sampled_from(["<f8", ">f4", "<i4", "u1", "?"]), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
)


@given(st.dictionaries(st.text(max_size=3), ARRAYS, max_size=3), st.text(), st.sampled_from(["f", "f.gz"]))
def test_what_is_saved_loads_equal(saved, fact, file):
    saved = {name: array.T for name, array in saved.items()}
    SAMPLE.save(file, {"fact": fact}, saved)
    facts, loaded = SAMPLE.load(file)
    assert (facts, list(loaded)) == ({"fact": fact}, list(saved))
    for name, array in saved.items():
        np.testing.assert_array_equal(loaded[name], array.astype(array.dtype.newbyteorder("<")), strict=True)


def test_a_file_of_version_1_opens():
    facts, loaded = SAMPLE.load(FIXTURE)
    assert (facts, loaded["values"].tolist()) == ({"name": "é"}, [[0, 1], [2, 3]])


def test_any_truncation_changed_byte_or_addition_is_refused():
    data = FIXTURE.read_bytes()
    damaged = [data[:size] for size in range(len(data))] + [data + b"\0"]
    damaged += [data[:at] + bytes([data[at] ^ 0x42]) + data[at + 1 :] for at in range(len(data))]
    for each in damaged:
        Path("f").write_bytes(each)
        with pytest.raises(JanusError, match=r"\Af: [^\n]+\Z"):
            SAMPLE.load("f")


def test_another_kind_or_a_later_version_is_named():
    with pytest.raises(JanusError, match="a pyjanus sample kind file, not a pyjanus other file"):
        StoredFormat("other").load(FIXTURE)
    StoredFormat("sample kind", 2).save("f", {}, {})
    with pytest.raises(JanusError, match="later pyjanus"):
        SAMPLE.load("f")


def test_a_huge_size_is_refused_without_reading_on():
    header = json.dumps([{}, [["values", "<f8", [10**6, 10**6]]]]).encode()
    with open("f", "wb") as stream:
        stream.write(b"PYJANUS sample kind 1\n" + struct.pack("<II", len(header), zlib.crc32(header)) + header)
        stream.truncate(10**8)
    tracemalloc.start()
    try:
        with pytest.raises(JanusError, match="truncated"):
            SAMPLE.load("f")
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("file", ["f", "f.gz"])
def test_arrays_longer_than_a_chunk(file, monkeypatch):
    monkeypatch.setattr(binary, "_CHUNK_BYTES", 100)
    SAMPLE.save(file, {}, {"values": np.arange(9999)})
    assert SAMPLE.load(file)[1]["values"].tolist() == list(range(9999))


def test_janus_strings():
    assert pack_string("é", "f") == b"\0\2\xc3\xa9\0"
    Path("f").write_bytes(pack_string("é", "f") + b"\0\1\xe9\0")
    with pytest.raises(JanusError, match="not UTF-8 text; see --encoding"), read_binary("f", "names") as reader:
        assert reader.string() == "é"
        reader.string()
    with pytest.raises(JanusError, match="longer than"):
        pack_string("a" * 40_000, "f")

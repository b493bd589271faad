import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pyjanus import FeatureSet, FMatrix, JanusError
from pyjanus.kaldi.tables import read_ark

VECS = b"VECS" + struct.pack(">ii4f", 2, 2, 0, 255, -1, 1) + bytes([0, 0, 51, 255])


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e6, 1e6, width=32)))
def test_frames_read_back_from_every_format(values):
    fs = FeatureSet()
    fs["A"] = values
    fs.export("A", "a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), values)
    np.save("columns.npy", np.asfortranarray(values, float))
    FMatrix(values).bsave("a.fmat.gz")
    values.astype(">f4").tofile("a.raw")
    for file in ("a.npy", "columns.npy", "a.fmat.gz", "a.raw"):
        fs.read("B", file, c=[values.shape[1]])
        np.testing.assert_array_equal(fs.frames("B"), values)


def test_byte_modes_ranges_and_several_features(janus):
    Path("scaled").write_bytes(VECS)
    Path("bytes").write_bytes(bytes([0, 0, 0, 255, 51, 0, 0, 0, 255]))
    janus.eval("FeatureSet fs; fs read V scaled; fs read A B bytes -bm 1 -c {2 1} -sh 20 -sr 8 -from 20ms")
    assert janus.eval("list [fs:V] [fs:A] [fs:B]") == "{{0 -1} {51 1}} {{1 0.2} {0 0}} {0 1}"
    assert (janus["fs:B"].start, janus["fs:B"].shift, janus["fs:B"].sampling_rate) == (0.02, 20, 8)


def test_part_of_a_file_is_an_excerpt_as_after_cut():
    np.save("a.npy", np.ones((100, 2)))
    fs = FeatureSet()
    fs.read("WHOLE", "a.npy")
    fs.read("PART", "a.npy", to=49)
    assert (fs["WHOLE"].excerpt, fs["PART"].excerpt) == (False, True)


@given(st.sampled_from(["vecs", "npy"]), st.integers(0, 140), st.binary(max_size=4))
def test_a_damaged_file_reads_or_is_refused_by_name(kind, position, junk):
    np.save("a.npy", np.ones((2, 2)))
    data = VECS if kind == "vecs" else Path("a.npy").read_bytes()
    position %= len(data)
    Path("bad").write_bytes(data[:position] + (junk + data[position + len(junk) :] if junk else b""))
    fs = FeatureSet()
    try:
        fs.read("A", "bad")
        assert junk and fs["A"].frames.size <= 4
    except JanusError as error:
        assert "bad" in str(error) and "A" not in fs


def test_a_corpus_exports_to_one_archive(front_end):
    Path("db.dat").write_text("a {{utt a}}\nb {{utt b}}\n")
    front_end.eval("DBase db db.dat; fs export MSC all.ark -dbase db; fs export MSC ark,t:one.txt")
    frames = front_end["fs"].frames("MSC")
    archive = dict(read_ark("all.ark"))
    assert list(archive) == ["a", "b"]
    np.testing.assert_array_equal(archive["b"], frames)
    np.testing.assert_allclose(dict(read_ark("one.txt"))["b"], frames, rtol=1e-6)
    with pytest.raises(JanusError, match="typo"):
        front_end.eval("fs export MSC all.ark -dbase db -keys {a typo}")
    assert len(dict(read_ark("all.ark"))) == 2


def test_kaldi_reads_an_export(front_end, kaldi):
    front_end.eval("fs eval {{utt a}}; fs export MSC ark,scp:a.ark,a.scp")
    assert kaldi("feat-to-len", "scp:a.scp", "ark,t:-").split() == ["a", "49"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fs export MSC a.txt", "must end in"),
        ("fs read X a.wav", "a.wav: not an FMAT"),
        ("fs read X a.wav -c 1000", "not whole frames"),
        ("fs read X Y a.wav -c 1", "for each feature"),
        ("fs export MSC a.npy; fs read X a.npy -c 3", "has 16 coefficients"),
    ],
)
def test_mistakes(front_end, script, message):
    with pytest.raises(JanusError, match=message):
        front_end.eval("fs eval {{utt a}};" + script)

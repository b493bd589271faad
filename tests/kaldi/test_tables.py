import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from pyjanus import JanusError
from pyjanus.kaldi.tables import parse_specifier, read_ark, read_matrix, write_ark

keys = st.text("aü$[]{\"'-:9", min_size=1, max_size=5)
values = arrays(
    st.sampled_from(["f4", "f8"]), array_shapes(max_dims=2, max_side=3), elements=st.floats(-9, 9, width=32)
)


@given(st.dictionaries(keys, values, min_size=1, max_size=4), st.sampled_from(["a", "a.gz", "ark,t:a", "ark,t:a.gz"]))
def test_an_archive_reads_back(table, specifier):
    write_ark(specifier, table.items())
    read = dict(read_ark(specifier))
    assert list(read) == list(table)
    for key, array in table.items():
        assert_array_equal(read[key].astype(array.dtype), array, strict=True)


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp"])
def test_kaldi_reads_our_matrices_and_we_read_its(kaldi, options):
    table = {"a": np.arange(6, dtype="f4").reshape(2, 3) / 7, "b": np.ones((1, 3))}
    write_ark(f"{options}:m.ark,m.scp", table.items())
    for output in ("ark:copy", "ark,t:copy"):
        kaldi("copy-feats", "scp:m.scp", output)
        assert_allclose(np.vstack(list(dict(read_ark("copy")).values())), np.vstack(list(table.values())), rtol=1e-6)


@pytest.mark.parametrize(
    ("specifier", "file"), [("scp,s,cs:a:b", "a:b"), ("ark, t:x", "x"), ("t:x", "t:x"), ("dark:x", "dark:x")]
)
def test_prefixes(specifier, file):
    assert parse_specifier(specifier).file == file


@pytest.mark.parametrize(
    ("entry", "message"), [(("a", [1]), "repeated"), (("b c", [1]), "single words"), (("b", 1), "neither")]
)
def test_a_bad_entry_leaves_no_file(entry, message):
    with pytest.raises(JanusError, match=message):
        write_ark("ark,scp:x.ark,x.scp", [("a", [1]), entry])
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("method", "token"), [(None, b"FM "), (2, b"CM "), (3, b"CM2"), (5, b"CM3")])
def test_matrices_and_ranges_read_as_copy_feats_reads_them(kaldi, method, token):
    rng = np.random.default_rng(0)
    write_ark("in.ark", [(key, rng.normal(np.arange(13), 5, (rows, 13))) for key, rows in [("a", 300), ("b", 4)]])
    flags = ["--compress=true", f"--compression-method={method}"] if method else []
    kaldi("copy-feats", *flags, "ark:in.ark", "ark,scp:packed.ark,packed.scp")
    assert Path("packed.ark").read_bytes()[4:7] == token
    ranges = ["[10:59]", "[10:59,2:4]", "[:,12:12]", "[290:302]"]
    lines = "".join(f"part{number} packed.ark:2{each}\n" for number, each in enumerate(ranges))
    Path("parts.scp").write_text(Path("packed.scp").read_text() + lines)
    for source in ("ark:packed.ark", "scp:parts.scp"):
        kaldi("copy-feats", source, "ark:plain.ark")
        expected, found = dict(read_ark("plain.ark")), dict(read_ark(source))
        assert list(found) == list(expected)
        for key in expected:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-5, strict=True)


def test_a_compressed_column_lies_between_its_quantiles():
    header = b"u \0BCM " + struct.pack("<ffii4H", 10, 65535, 5, 1, 0, 64, 320, 383)
    Path("a.ark").write_bytes(header + bytes([0, 64, 65, 192, 255]))
    np.testing.assert_allclose(read_matrix("a.ark:2"), [[10], [74], [76], [330], [393]], rtol=1e-6)
    Path("a.ark").write_bytes(header + bytes(4))
    with pytest.raises(JanusError, match="a.ark:2: truncated"):
        read_matrix("a.ark:2")


@pytest.mark.parametrize("prefix", ["ark,scp", "ark,t,scp"])
def test_an_scp_names_matrices_that_a_feature_set_reads(janus, prefix):
    matrices = {
        key: np.random.default_rng(0).normal(size=(rows, 3)).astype("f") for key, rows in [("a", 900), ("b", 5)]
    }
    write_ark(f"{prefix}:a.ark,a.scp", matrices.items())
    janus.eval("FeatureSet fs")
    for (key, matrix), line in zip(read_ark("scp:a.scp"), Path("a.scp").read_text().splitlines(), strict=True):
        np.testing.assert_allclose(matrix, matrices[key], rtol=1e-7)
        janus.eval(f"fs read X {{{line.split()[1]}[1:3,0:1]}}")
        np.testing.assert_array_equal(janus["fs:X"], matrices[key][1:4, :2])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        *[(f"a.ark:2[{each}]", "not a range") for each in ("3:2", "0:8", "5:6", "0:1,0:3", "0", "", "0:1,0:1,0:1")],
        ("a.ark:3", "no vector or matrix starts there"),
        ("a.ark:9999", "no vector or matrix starts there"),
        ("b.ark:2", "No such file"),
        ("copy-feats ark:a.ark - |", "never run"),
    ],
)
def test_a_bad_line_of_an_scp_is_named(target, message):
    write_ark("a.ark", [("a", np.ones((5, 3)))])
    Path("a.scp").write_text(f"a a.ark:2\nb {target}\n")
    with pytest.raises(JanusError, match=f"a.scp:2: b: .*{message}"):
        list(read_ark("a.scp"))


@pytest.mark.parametrize("specifier", ["ark,t:a.ark", "ark,scp:a.ark,a.scp"])
def test_a_key_that_would_be_read_back_as_a_comment_is_not_written(specifier):
    with pytest.raises(JanusError, match="#1 would start a comment"):
        write_ark(specifier, [("#1", [1.0])])
    write_ark("a.ark", [("#1", [1.0])])
    assert list(dict(read_ark("a.ark"))) == ["#1"]

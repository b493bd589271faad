from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from pyjanus import JanusError
from pyjanus.kaldi.tables import parse_specifier, read_ark, write_ark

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

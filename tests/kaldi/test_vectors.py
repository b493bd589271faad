import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyjanus import JanusError
from pyjanus.kaldi import vectors as vector_tables
from pyjanus.kaldi.tables import write_ark
from pyjanus.kaldi.vectors import read_vectors


def table_of(rows, dim=4, dtype="f4"):
    return {
        f"ü{'x' * (row % 5)}{row}": values
        for row, values in enumerate(np.random.default_rng(0).normal(size=(rows, dim)).astype(dtype))
    }


def assert_reads(source, table):
    keys, vectors = read_vectors(source)
    assert keys == list(table)
    assert_allclose(vectors, [np.ravel(vector) for vector in table.values()], rtol=1e-7)


@pytest.mark.parametrize("text", ["", "t,"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ark_and_scp_across_blocks(text, dtype, monkeypatch):
    monkeypatch.setattr(vector_tables, "BLOCK_BYTES", 100_000)
    monkeypatch.setattr(vector_tables, "BLOCK_ROWS", 300)
    table = table_of(1000, 64, dtype)
    write_ark(f"ark,{text}scp:v.ark,v.scp", table.items())
    Path("v.ark.gz").write_bytes(gzip.compress(Path("v.ark").read_bytes(), 1))
    for source in ("v.ark", "ark,t:v.ark", "v.ark.gz", Path("v.scp"), "scp,s,cs:v.scp"):
        assert_reads(source, table)


def test_an_scp_may_mix_archives_kinds_and_order():
    items, lines = list(table_of(90).items()), []
    for number, options in enumerate(["ark,scp", "ark,scp", "ark,t,scp"]):
        write_ark(f"{options}:my {number}.ark,part", items[number::3])
        lines += Path("part").read_text("utf-8").splitlines()[:: 7 if number else 1]
    Path("alone.vec").write_text(" [ 1 2 3 4 ]\n")
    lines = sorted([*lines, "alone\talone.vec"])
    Path("v.scp").write_text("\ufeff# all\r\n" + " \r\n".join(lines), "utf-8")
    known = dict(items, alone=[1, 2, 3, 4])
    assert_reads("v.scp", {line.split()[0]: known[line.split()[0]] for line in lines})


@pytest.mark.parametrize(("key", "archive"), [("a:1", "v.ark"), ("a", "v:2.ark"), ("a", "v 2.ark")])
def test_colons_and_blanks_in_an_scp(key, archive):
    table = {key: np.ones(3), "b": np.zeros(3)}
    write_ark(f"ark,scp:{archive},v.scp", table.items())
    assert_reads("v.scp", table)


def test_a_shuffled_scp_and_an_empty_one():
    table = table_of(50)
    write_ark("ark,scp:v.ark,v.scp", table.items())
    lines = sorted(Path("v.scp").read_text("utf-8").splitlines(keepends=True))
    Path("v.scp").write_text("".join(lines), "utf-8")
    assert_reads("v.scp", {line.split()[0]: table[line.split()[0]] for line in lines})
    Path("v.scp").write_text("\n")
    with pytest.raises(JanusError, match="v.scp: there are no vectors"):
        read_vectors("v.scp")


@pytest.mark.parametrize("text", ["", "t,"])
def test_floats_doubles_and_single_rows_may_alternate(text):
    table = {"a": np.ones(2, "f4"), "b": np.ones(2) / 3, "c": np.ones((1, 2), "f4"), "d": np.zeros(2, "f4")}
    write_ark(f"ark,{text}scp:v.ark,v.scp", table.items())
    assert_reads("v.ark", table)
    assert_reads("v.scp", table)


def test_both_npz_layouts():
    table = table_of(2)
    np.savez("each.npz", **table)
    np.savez_compressed("stacked.npz", x=list(table.values()), ids=list(table))
    assert_reads("each.npz", table)
    assert_reads("stacked.npz", table)
    np.savez("objects.npz", keys=np.array(list(table), object), vectors=list(table.values()))
    Path("cut.npz").write_bytes(Path("each.npz").read_bytes()[:-30])
    for file in ("objects.npz", "cut.npz"):
        with pytest.raises(JanusError, match=f"{file}: truncated, or not an npz"):
            read_vectors(file)


def test_samples_from_another_toolkit(shared):
    binary, text = (read_vectors(shared / f"plda/arks/vec1_{kind}.ark") for kind in "bt")
    assert binary.keys == text.keys and binary.vectors.shape == (3, 600)
    assert_allclose(binary.vectors, text.vectors, atol=1e-6)


@pytest.mark.parametrize("text", ["", "t,"])
def test_every_cut_is_an_error_or_falls_between_entries(text):
    table = table_of(3)
    write_ark(f"ark,{text}scp:v.ark,v.scp", table.items())
    data, whole = Path("v.ark").read_bytes(), 0
    for size in range(len(data) - 1):
        Path("v.ark").write_bytes(data[:size])
        with pytest.raises(JanusError, match=r"^v.scp:\d: "):
            read_vectors("v.scp")
        try:
            keys, vectors = read_vectors("v.ark")
        except JanusError as error:
            assert str(error).startswith("v.ark:")
        else:
            assert_array_equal(vectors.astype("f4"), [table[key] for key in keys])
            whole += 1
    assert whole == (4 if text else 2)


@given(st.integers(0, 90), st.binary(min_size=1, max_size=4), st.sampled_from(["ark:v", "ark,t:v"]))
def test_damage_never_crashes_the_reader(position, noise, specifier):
    write_ark(specifier, table_of(3).items())
    data = Path("v").read_bytes()
    Path("v").write_bytes(data[:position] + noise + data[position + len(noise) :])
    try:
        assert np.isfinite(read_vectors("v").vectors).all()
    except JanusError as error:
        assert str(error).startswith("v:") and "\n" not in str(error)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a [ 1 2 ]\nb [ 1 ]\n", "b has 1 coefficients but a has 2"),
        (b"a [ 1 2 ]\nb [ 1 inf ]\n", "b has a NaN, an infinite"),
        (b"a [ 1 2 ]\na [ 1 2 ]\n", "key a is repeated"),
        (b"a [ 1 2 ]\nb [ 1,5 2 ]\n", '2: b: "1,5" is not a number'),
        (b"a [\n 1 2\n 3 4 ]\n", "a is not a vector"),
        (b"a [ ]\n", "a has 0 coefficients"),
        (b"a \0BFV \4\xff\xff\xff\x7f", "the limit is 1 to 10,000"),
        (b"a \0BCM 1234", "compressed"),
        (b"\xe9 \0BFV \4\1\0\0\0abcd", "--encoding"),
        (b"a v.ark:12\n", "needs the prefix scp:"),
    ],
)
def test_bad_archives(data, message):
    Path("v").write_bytes(data)
    with pytest.raises(JanusError, match=f"^v:.*{message}"):
        read_vectors("v")


def test_a_shell_pipe_is_refused_and_not_run():
    Path("v.scp").write_text("a touch ran |\n")
    for source in ("v.scp", "ark:touch ran |"):
        with pytest.raises(JanusError, match="is a shell pipe"):
            read_vectors(source)
    assert not Path("ran").exists()

import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyjanus import JanusError
from pyjanus.plda import PLDA, model_files


def loaded(file):
    model = PLDA()
    model.plda_read(file)
    return model


def test_batches_and_the_dense_matrix_give_the_scores_of_single_pairs(model, lab):
    vectors, counts = np.concatenate(lab.draw(1, 12)), np.geomspace(1, 5000, 40).round()
    enrol, test = model.transform_ivector(vectors[:40], counts), model.transform_ivector(vectors[-5:], 1)
    assert_allclose(enrol[7], model.transform_ivector(vectors[7], counts[7]))
    single = np.array([[model.log_likelihood_ratio(e, n, t) for t in test] for e, n in zip(enrol, counts, strict=True)])
    assert_allclose(model.score_matrix(enrol, counts, test), single, atol=1e-10)
    assert_allclose(model.log_likelihood_ratio(enrol[:5], counts[:5], test), np.diag(single))
    assert_allclose(model.log_likelihood_ratio(enrol[3][:, None], counts[3], test), single[3])
    with pytest.raises(JanusError, match="make no pairs"):
        model.log_likelihood_ratio(enrol, 1, test)
    with pytest.raises(JanusError, match="must be positive, not 0"):
        model.transform_ivector(vectors, 0)


@pytest.mark.parametrize("simple", [False, True])
def test_a_vector_at_the_mean_has_a_finite_score(model, lab, simple):
    model.simple_length_norm = simple
    assert np.isfinite(lab.scores(model, model.mean[None])).all()


def test_a_model_can_be_assigned_projected_and_pickled(model):
    made, rows = PLDA(), np.random.default_rng(0).normal(size=(3, 8))
    with pytest.raises(JanusError, match="no model yet"):
        made.transform_ivector(np.ones(8), 1)
    made.mean, made.within_var, made.between_var = model.mean[:, None], model.within_var, model.between_var
    made.get_output()
    made = pickle.loads(pickle.dumps(made))
    assert_allclose(made.psi, model.psi)
    made.project(rows)
    assert_allclose(made.between_var, rows @ model.between_var @ rows.T)
    with pytest.raises(JanusError, match="singular: its rank is 2 of 3"):
        made.project(np.eye(3)[[0, 1, 1]])


def test_the_layouts_are_kaldis_and_asv_subtools():
    model = PLDA()
    model.set_diagonal([1, 2], [[1, 0.5], [0, 1 / 3]], [3, 0.25])
    assert model.pack("text") == b"<Plda>  [ 1 2 ]\n [\n  1 0.5 \n  0 0.3333333 ]\n [ 3 0.25 ]\n</Plda> "
    numbers = (b"DV \4", 2, 1, 2, b"DM \4", 2, 4, 2, 1, 0.5, 0, 1 / 3, b"DV \4", 2, 3, 0.25)
    assert model.pack("binary") == b"\0B<Plda> " + struct.pack("<4si2d4sibi4d4si2d", *numbers) + b"</Plda> "
    assert model.pack("subtools").startswith(b"mean \0BDV \4\2\0\0\0")
    assert len(model.pack("subtools")) == 58 + 8 * 2 + 16 * 4


@given(st.integers(1, 6), st.integers(0, 1000), st.sampled_from(["<f4", "<f8"]))
def test_a_binary_model_is_written_back_byte_for_byte(dim, seed, dtype):
    rng = np.random.default_rng(seed)
    arrays = rng.normal(size=dim), rng.normal(size=(dim, dim)), np.sort(rng.integers(3, size=dim) / 7)[::-1]
    data = model_files.pack_binary(model_files.Diagonal(*[array.astype(dtype) for array in arrays]))
    Path("model").write_bytes(data)
    assert loaded("model").pack("binary") == data


@pytest.mark.parametrize("format", ["binary", "text", "subtools"])
def test_a_truncated_file_is_refused_by_name_and_the_model_stays(model, format):
    data, psi = model.pack(format), model.psi
    for size in [*range(30), *range(30, len(data) - 1, 37)]:
        Path("cut").write_bytes(data[:size])
        with pytest.raises(JanusError, match="^cut:"):
            model.plda_read("cut")
    assert model.psi is psi


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\0B<Plda> DV \4\xff\xff\xff\x7f", "truncated"),
        (b"<Plda> [ 1 2 ] [\n 1 0\n 0 1 ] [ 1 ] </Plda>", "sizes do not fit"),
        (b"<Plda> [ nan ] [\n 1 ] [ 1 ] </Plda>", "NaN"),
        (b"<Plda> [ 1 ] [\n 1 ] [ -1 ] </Plda>", "negative"),
        (b"<Plda> [ x ] [\n 1 ] [ 1 ] </Plda>", '"x" is not a number'),
        (b"RIFF....WAVE", "not a PLDA model"),
    ],
)
def test_a_wrong_model_is_refused(data, message):
    Path("bad").write_bytes(data)
    with pytest.raises(JanusError, match=f"^bad: .*{message}"):
        loaded("bad")


def test_a_text_model_as_windows_saves_it(model):
    Path("model").write_bytes(b"\xef\xbb\xbf" + model.pack("text").replace(b"\n", b"\r\n\r\n") + b"\r\n")
    assert_allclose(loaded("model").psi, model.psi, rtol=1e-6)

import os
import sys
import types
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import pyjanus
from pyjanus import JanusError
from pyjanus.plots import canvas, classes, features


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were drawn."""
    figures = []

    @contextmanager
    def keeping(*arguments):
        with canvas.figure(*arguments) as picture:
            figures.append(picture)
            yield picture

    for module in (features, classes):
        monkeypatch.setattr(module, "figure", keeping)
    return figures


def texts(axes):
    return [text.get_text() for text in axes.texts]


def test_frames_are_an_image_with_time_across(janus, drawn):
    janus.eval("FeatureSet fs; fs FMatrix F {{1 2} {3 4} {5 6}}; fs show F -file f.png")
    (image,) = drawn[0].axes[0].images
    assert image.get_array().tolist() == [[1, 3, 5], [2, 4, 6]]
    assert image.get_extent()[:2] == pytest.approx([0, 0.03])
    assert imread("f.png").std() > 0.1


def test_a_long_recording_keeps_its_peaks(drawn):
    features = pyjanus.FeatureSet()
    samples = np.zeros(1_000_000, np.int16)
    samples[123_457] = 999
    features.svector("ADC", samples)
    features.show("ADC", file="f.svg")
    outline = drawn[0].axes[0].collections[0].get_paths()[0].vertices
    assert len(outline) < 10_000
    assert outline[outline[:, 1].argmax()] == pytest.approx([123_457 / 16_000, 999], abs=0.02)


@pytest.mark.parametrize("dim", [1, 3])
def test_lda_classes_and_eigenvalues(drawn, dim):
    labels = np.repeat(["$_$", "b"], 50)
    lda = pyjanus.LDA()
    with pytest.raises(JanusError, match="run accu and update first"):
        lda.show(file="f.png")
    lda.fit(np.random.default_rng(0).normal(size=(100, dim)) + 5 * (labels == "b")[:, None], labels).show(file="f.png")
    classes, spectrum = drawn[0].axes
    assert texts(classes) == ["$_$", "b"]
    assert [bar.get_height() for bar in spectrum.patches] == pytest.approx(lda.eigenvalues())


def test_a_path_over_its_features(janus, drawn):
    Path("labels").write_text("0 A-b\n1 A-b\n3 A-e\n")
    janus.eval("""
        FeatureSet fs; fs FMatrix F {{1 2} {3 4} {5 6} {7 8}}; CodebookSet cbs fs; DistribSet dss cbs
        foreach model {A-b A-e} { cbs add $model F 1 2 DIAGONAL; dss add $model $model }
        [Path p] readLabels labels dss; p show fs F -file f.pdf
    """)
    tier = drawn[0].axes[0]
    assert texts(tier) == ["A-b", "A-e"]
    assert [text.get_position()[0] for text in tier.texts] == pytest.approx([0.01, 0.035])
    assert Path("f.pdf").read_bytes().startswith(b"%PDF")


def test_a_failed_drawing_writes_nothing():
    with pytest.raises(JanusError, match=r"must end in one of \.png"), canvas.figure("f.txt"):
        pass
    with pytest.raises(ValueError), canvas.figure("f.png"):
        raise ValueError
    assert not os.listdir()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(JanusError, match="cannot open a window.*DISPLAY.*-file"), canvas.figure():
        pass


def test_in_a_notebook(monkeypatch):
    shown = []
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    monkeypatch.setitem(
        sys.modules, "IPython.display", types.SimpleNamespace(display=lambda data, raw: shown.append(data))
    )
    with canvas.figure():
        pass
    assert shown[0]["image/png"].startswith(b"\x89PNG")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(JanusError, match=r"pip install '\.\[plot\]'"), canvas.figure("f.png"):
        pass


def test_a_spectrum_is_drawn_in_db_over_hz(janus, drawn):
    janus.eval("FeatureSet fs; fs tone A 2000 0.2s; fs spectrum S A 16ms; fs cut S S 0 9; fs show S -file s.png")
    axes, bar = drawn[0].axes
    decibels, (_, _, bottom, top) = axes.images[0].get_array(), axes.images[0].get_extent()
    assert (axes.get_ylabel(), bar.get_ylabel()) == ("frequency (Hz)", "dB")
    assert bottom + (decibels[:, 0].argmax() + 0.5) * (top - bottom) / len(decibels) == pytest.approx(2000)
    assert decibels.max() == pytest.approx(20 * np.log10(1000 * np.hamming(256).sum() / 2), abs=0.01)
    janus.eval("fs log L S 1 1; fs show L -file l.png")
    assert drawn[1].axes[0].get_ylabel() == "coefficient"

"""A small speaker-adaptive system and its companions, as version 0.2.0 stored them."""

import shutil
from pathlib import Path

import pytest

import pyjanus
from pyjanus.features.store import STORE_FORMAT
from pyjanus.files.archive import Archive

TEXT = "SIX YES ONE NO"


@pytest.fixture
def system():
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "adapted", ".", dirs_exist_ok=True)
    return pyjanus.System("system")


def test_it_transcribes_and_knows_its_lexicon(system):
    assert system.transcribe("words.flac").text == TEXT
    assert not system.align("words.flac", "SIX YES NONE NO").unknown


def test_a_system_with_a_net_and_weighed_variants_opens(system):
    later = pyjanus.System(Path(__file__).parents[1] / "fixtures" / "with-net")
    assert system.adapter.net is None and not any(entry.cost for entry in system.hmm.dict.values())
    assert later.adapter.summary() == "mean removal, VTLN, fMLLR, a net" and later.hmm.dict["ZERO"].cost == 1
    later.adapter.diagonal_count = 20
    assert later.transcribe("words.flac").text == TEXT


def test_labels_features_speakers_and_statistics_open(system):
    senones, path = system.hmm.amodel_set.senone_set, pyjanus.Path()
    system.hmm.make(TEXT, opt_word=["SIL"])
    pyjanus.LabelStore("labels").load("words", path, hmm=system.hmm)
    assert [word for word, _, _ in path.words() if word != "SIL"] == TEXT.split()
    archive = Archive("features", "", STORE_FORMAT)
    assert len(archive) == 1 and archive.get(next(iter(archive._places)))[1]["frames"].shape == (len(path), 13)
    senones.feature_set.norm.load("speakers")
    assert all(each.mean.count > 0 for each in senones.feature_set.norm.values())
    fmllr, mllr = pyjanus.SignalAdapt(senones), pyjanus.MLAdapt(senones.stream[0].distrib_set.codebook_set)
    fmllr.load_accus("fmllr.accus")
    mllr.load("regression-tree")
    assert 0 < fmllr.count <= len(path) and mllr.item_n == mllr.codebook_set.gaussian_n

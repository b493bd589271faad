import pickle

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError, UtteranceError
from pyjanus.acoustic.scoring import Posteriors
from pyjanus.alignment.path import Path
from pyjanus.features.speaker_norm import affine
from tests.tasks import speak, toy_task

WORDS = ["SIL", "ONE", "TWO", "OH", "TWO", "SIL"]


def raw_frames(fs, arg):
    if "RAW" not in arg:
        raise UtteranceError("no frames")
    fs["RAW"] = arg["RAW"]


def twist_of(seed):
    return np.eye(3, 4) + 0.25 * np.random.default_rng(seed).normal(size=(3, 4))


def records_of(task, speaker, count=12, frames_a_state=6):
    random = np.random.default_rng(speaker)
    clean = [speak(task, WORDS, random, frames_a_state)[0] for _ in range(count)]
    return [{"speaker": speaker, "RAW": affine(frames, twist_of(speaker)), "clean": frames} for frames in clean]


@pytest.fixture
def task():
    """A system whose Gaussians are those that the frames came from before their speakers twisted them."""
    task = toy_task(ref_n=1)
    task.fs.set_desc(raw_frames)
    task.fs.set_norm(norm := pyjanus.SpeakerNorm("RAW", "X"))
    task.adapter, task.new = pyjanus.Adapter(task.sns), records_of(task, 9)
    task.truth, task.plain, task.senones = task.cbs.table["means"].copy(), [], []
    for speaker in range(6):
        records, inverse = records_of(task, speaker, 4), np.linalg.inv(np.vstack([twist_of(speaker), [0, 0, 0, 1]]))
        mean = norm.mean_of(record["RAW"] for record in records)
        norm.add(str(speaker))
        norm[str(speaker)].mean.assign(mean)
        norm[str(speaker)].transform.assign(np.column_stack([inverse[:3, :3], inverse[:3] @ [*mean, 1]]))
        for record in records:
            task.hmm.make(WORDS, variants=False)
            (path := Path()).flat_start(task.hmm, eval=record)
            task.adapter.accu(path)
            task.plain.append(record["RAW"] - mean)
            task.senones.append(task.sns.posteriors(path).senones)
    task.adapter.update()
    task.search = pyjanus.Search(
        vocab := pyjanus.Vocab(dictionary=task.dict, acoustic_model=task.amo), pyjanus.Lm(vocab, weight=2, penalty=0)
    )
    return task


def adapted_to(task, records, adapter=None, pass_n=1):
    adapter = adapter or task.adapter
    recordings = [*map(adapter.recording, records)]
    return adapter.adapt(recordings, lambda _, *each: task.search.first_pass(*each), pass_n, scaled=True)


def costs_of(adapted, record):
    utterance, scorer = adapted.prepare(adapted.adapter.recording(record))
    return scorer.costs(np.arange(len(adapted.adapter.senone_set)), 0, len(utterance.frames))


def told(senones, confidence=1.0):
    return lambda *_: Posteriors(np.arange(len(senones)), senones, np.full(len(senones), confidence))


def test_update_leaves_speaker_independent_gaussians_in_the_codebooks(task):
    frames, senones = np.concatenate(task.plain), np.concatenate(task.senones)
    means = [frames[senones == senone].mean(axis=0) for senone in range(len(task.sns))]
    assert task.cbs.table["means"] == pytest.approx(np.array(means), abs=1e-4)
    assert not any(speaker.transform.array.size for speaker in task.fs.norm.values())


def test_a_new_speaker_is_untwisted_without_a_transcript_and_past_a_bad_recording(task):
    adapted = adapted_to(task, [{"speaker": 9}, *task.new], pass_n=2)
    utterance, scorer = adapted.prepare(task.adapter.recording(task.new[0]))
    supervised = task.adapter.adapt([*map(task.adapter.recording, task.new)], told(task.senones[0]))
    errors = [
        np.abs(each.prepare(task.adapter.recording(task.new[0]))[0].frames - task.new[0]["clean"]).mean()
        for each in (supervised, adapted, adapted._replace(transform=np.zeros(0)))
    ]
    assert errors[0] < 0.1 and errors[1] < errors[2] / 2, errors
    task.search.adapt(task.adapter, task.new)
    score = task.search.decode(eval=task.new[0], adapter=task.adapter)
    assert score == pytest.approx(task.search.recognise(utterance, scorer).alignment.score)
    with pytest.raises(JanusError, match="one speaker, not of 8 9"):
        task.search.adapt(task.adapter, [{"speaker": 8}, *task.new])
    task.cbs.table["means"][0] += 1
    with pytest.raises(JanusError, match="codebooks have changed"):
        adapted_to(task, task.new)


def test_a_short_recording_is_scored_as_if_there_were_no_adapter(task):
    assert task.search.decode(eval=task.new[0], adapter=task.adapter) == task.search.decode(eval=task.new[0])


def test_a_slow_speakers_frames_count_for_less_in_recognition_only(task):
    slow, first_pass = records_of(task, 9, frames_a_state=9), told(task.senones[0][::6].repeat(9))
    aligning, recognising = (
        task.adapter.adapt([*map(task.adapter.recording, slow)], first_pass, scaled=each) for each in (False, True)
    )
    assert costs_of(recognising, slow[0]) == pytest.approx((6 / 9) ** 1.5 * costs_of(aligning, slow[0]), rel=1e-5)


@pytest.mark.parametrize(("confidence", "pass_n"), [(0.7, 2), (0.95, 1)])
def test_a_sure_first_pass_is_not_repeated(task, confidence, pass_n):
    asked, first_pass = [], told(task.senones[0], confidence)
    task.adapter.adapt([*map(task.adapter.recording, task.new)], lambda n, *_: asked.append(n) or first_pass(), 2)
    assert asked.count(0) == pass_n


def test_a_net_adds_its_costs_and_is_saved(task):
    net = pyjanus.NeuralNet(task.sns, hidden=[4, 4])
    with pytest.raises(JanusError, match="untrained"):
        pyjanus.Adapter(task.sns, net=net)
    net.add_statistics([(task.plain[0].astype(np.float32), np.arange(len(task.plain[0])), task.senones[0])])
    net.update(0.1)
    adapted = adapted_to(task, task.new)
    alone, task.adapter.net = costs_of(adapted, task.new[0]), net
    frames, both = adapted.prepare(task.adapter.recording(task.new[0]))[0].frames, costs_of(adapted, task.new[0])
    assert both == pytest.approx(0.45 * alone + 1.2 * adapted.scale * net.costs(frames, 0, len(frames)), abs=1e-3)
    (system := pyjanus.System(task.hmm)).set_adapter(task.adapter)
    system.save("system")
    loaded = pyjanus.System.load("system", raw_frames).adapter
    assert (costs_of(adapted_to(task, task.new, loaded), task.new[0]) == both).all()


def test_the_adapter_is_saved_with_its_system(task):
    task.adapter.add("A-b")
    task.adapter.min_count, task.adapter.diagonal_count = 10_000, 20
    (system := pyjanus.System(task.hmm)).set_adapter(task.adapter)
    system.save("system")
    wanted = adapted_to(task, task.new).transform
    assert np.count_nonzero(wanted) == 6
    for loaded in pyjanus.System.load("system", raw_frames), pickle.loads(pickle.dumps(system)):
        assert (adapted_to(task, task.new, loaded.adapter).transform == wanted).all()

import errno
import pathlib
import pickle

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from pyjanus.audio.files import write_audio
from pyjanus.files.watch import listening
from tests.tasks import speak, toy_task


def frames_from_file(fs, arg):
    fs.read("X", arg["file"])


@pytest.fixture
def dbase():
    speaker, random = toy_task(seed=1), np.random.default_rng(0)
    with pyjanus.DBase("dbase", mode="rwc") as records:
        for number in range(12):
            words = list(random.choice(["ONE", "TWO", "OH"], 4))
            np.save(f"u{number}.npy", speak(speaker, words, random)[0].astype("f4"))
            records[f"u{number}"] = {"file": f"u{number}.npy", "text": " ".join(words), "speaker": number % 2}
        yield records


def trainer_for(dbase, description=frames_from_file):
    task = toy_task()
    task.fs.set_desc(description)
    trainer = pyjanus.Trainer(task.hmm, dbase)
    trainer.jobs = 1
    return task, trainer


def parameters(task):
    return np.concatenate(
        [
            np.ravel(part)
            for each in task.dss.values()
            for part in (each.val, each.codebook.means, each.codebook.variances)
        ]
    )


def prepare(task, record):
    task.fs.eval(record)
    task.hmm.make(record["text"].split(), opt_word=["SIL"])


@pytest.mark.parametrize(("align", "method"), [("viterbi", "viterbi"), ("fwdBwd", "fwd_bwd"), ("flat", "flat_start")])
def test_a_pass_equals_a_plain_loop(dbase, align, method):
    (task, trainer), (plain, _) = trainer_for(dbase), trainer_for(dbase)
    before, frame_n, cost = parameters(task), 0, 0
    plain.sns.create_accus()
    for record in dbase.values():
        prepare(plain, record)
        getattr(plain.path, method)(plain.hmm)
        cost += plain.sns.accu(plain.path)
        frame_n += len(np.load(record["file"]))
    plain.sns.update()
    assert trainer.train(list(dbase), align=align) == (frame_n, pytest.approx(cost / frame_n))
    np.testing.assert_allclose(parameters(task), parameters(plain), rtol=1e-4, atol=1e-6)
    assert not np.allclose(parameters(task), before)


def test_a_pass_runs_inside_a_parallel_loop(dbase):
    _, trainer = trainer_for(dbase)
    keys = list(dbase)[:2]
    frames = pyjanus.parallel_map(lambda key: trainer.accu([key]).frame_n, keys, jobs=1)
    assert frames == [len(np.load(dbase[key]["file"])) for key in keys]


def test_saved_labels_train_as_the_alignment_did(dbase):
    (aligning, first), (reading, second) = trainer_for(dbase), trainer_for(dbase)
    first.train(list(dbase), save=pyjanus.LabelStore("labels"))
    second.train(list(dbase), labels=pyjanus.LabelStore("labels"))
    np.testing.assert_allclose(parameters(reading), parameters(aligning), rtol=1e-5)


def test_faults_of_an_utterance_are_skipped_and_leave_no_trace(dbase, caplog):
    good = list(dbase)
    np.save("short.npy", np.zeros((2, 3), "f4"))
    np.save("nan.npy", np.full((50, 3), np.nan, "f4"))
    for key, record in {
        "missing": {"file": "missing.npy", "text": "ONE"},
        "short": {"file": "short.npy", "text": "TWO TWO"},
        "nan": {"file": "nan.npy", "text": "ONE"},
        "unknown": {"file": "u0.npy", "text": "THREE"},
        "untranscribed": {"file": "u0.npy"},
    }.items():
        dbase[key] = record
    (task, trainer), (clean, other) = trainer_for(dbase), trainer_for(dbase)
    for _ in range(2):
        trainer.train([*dbase, "unlisted"])
        other.train(good)
    assert set(trainer.skipped) == {*dbase, "unlisted"} - set(good)
    assert caplog.text.count("skipped unknown") == 1 and "THREE" in trainer.skipped["unknown"]
    np.testing.assert_allclose(parameters(task), parameters(clean), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("align", ["viterbi", "fwdBwd"])
def test_batches_give_what_single_utterances_give(dbase, monkeypatch, align):
    np.save("short.npy", np.zeros((2, 3), "f4"))
    dbase["short"], dbase["unknown"] = {"file": "short.npy", "text": "TWO TWO"}, {"file": "u0.npy", "text": "THREE"}
    keys, found = np.random.default_rng(0).choice([*dbase, "unlisted"], 120).tolist(), []
    for size in (1, 4, 200):
        monkeypatch.setattr("pyjanus.training.batches.BATCH_UTTERANCES", size)
        (task, trainer), labels = trainer_for(dbase), pyjanus.LabelStore(f"labels{size}")
        results = trainer.train(keys, align=align, save=labels), trainer.train(keys, labels=labels)
        assert set(trainer.skipped) == {"short", "unknown", "unlisted"} and labels.item_n == 12
        found.append(np.concatenate([np.ravel(results), parameters(task)]))
    np.testing.assert_allclose(found[1:], found[:1] * 2, rtol=1e-5)


def test_a_batch_keeps_frames_that_a_method_of_the_user_writes_over(dbase):
    class Reusing(pyjanus.FeatureSet):
        pass

    buffer = np.empty((1000, 3), "f4")

    @Reusing.method
    def into_buffer(frames):
        return np.positive(frames, out=buffer[: len(frames)])

    fs = Reusing()
    fs.set_desc(lambda fs, arg: (fs.read("X", arg["file"]), fs.into_buffer("X", "X")))
    kept = [(fs.eval(dbase[key]), fs.frames("X"))[1] for key in ("u0", "u1")]
    np.testing.assert_array_equal(kept[0], np.load("u0.npy"))


def test_a_cost_function_sees_its_own_utterance_as_the_current_one(dbase):
    task, trainer = trainer_for(dbase)
    fs, senone_n = task.fs, len(task.sns)
    task.sns.cost_function = lambda frames: np.zeros((len(fs["X"]), senone_n))
    assert trainer.accu(list(dbase) * 3).frame_n == 3 * sum(len(np.load(each["file"])) for each in dbase.values())


def test_a_batch_names_an_utterance_of_another_width(dbase):
    (_, trainer), labels = trainer_for(dbase), pyjanus.LabelStore("labels")
    trainer.train(list(dbase), save=labels)
    np.save("u1.npy", np.load("u1.npy")[:, :2])
    with pytest.raises(JanusError, match="coefficients of feature X differs.*2: 'u1'"):
        trainer.train(list(dbase) * 4, labels=labels)


def with_a_mistake(fs, arg):
    fs.read("X", arg["file"])
    if arg["utt"] == "u7":
        fs.frames("MISSPELT")


def test_any_other_error_stops_the_pass_and_keeps_the_models(dbase):
    task, trainer = trainer_for(dbase, with_a_mistake)
    before = parameters(task)
    for run_pass in (trainer.train, lambda keys: trainer.checksums(keys, "X")):
        with pytest.raises(JanusError, match="MISSPELT"):
            run_pass(list(dbase))
    assert not trainer.skipped and np.array_equal(parameters(task), before)


def test_a_pass_that_skips_most_utterances_fails_and_lists_none(dbase):
    trainer = trainer_for(dbase)[1]
    with pytest.raises(JanusError, match="only 1 of 3"):
        trainer.train(["u0", "no", "nor"])
    assert not trainer.skipped


@pytest.mark.parametrize("flags", [{"from_": "0.5x"}, {"to": "never"}, {"hm": "foo"}, {"ch_x": 0}])
def test_a_bad_flag_is_no_fault_of_the_one_utterance_that_meets_it(dbase, flags):
    def describe(fs, arg):
        frames_from_file(fs, arg)
        if arg["utt"] == "u3":
            fs.read_adc("ADC", "a.wav", **flags)

    write_audio("a.wav", np.zeros(16000, "i2"), 16000)
    with pytest.raises(JanusError, match="item 3"):
        trainer_for(dbase, describe)[1].train(list(dbase))


def test_a_failure_of_the_machine_stops_the_pass(dbase):
    def fail(file, use):
        if file == "u3.npy":
            raise OSError(errno.EMFILE, "Too many open files", file)

    with listening(fail), pytest.raises(JanusError, match="item 3.*Too many open files"):
        trainer_for(dbase)[1].train(list(dbase))


def test_a_store_of_another_feature_set_is_refused(dbase):
    with pytest.raises(JanusError, match="another FeatureSet"):
        pyjanus.Trainer(toy_task().hmm, dbase, store=pyjanus.FeatureStore(pyjanus.FeatureSet(), "X", "features"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_tcl_description_has_what_its_script_has(dbase, janus, jobs):
    def scaled(fs, arg):
        fs["X"] = np.load(arg["file"]) * 6

    (task, trainer), (plain, other) = trainer_for(dbase), trainer_for(dbase, scaled)
    janus.update(fs=task.fs, trainer=trainer, records=dbase, unused=lambda: None)
    janus.eval("""
        set gain 2; proc fileOf {utt} { lindex [records get $utt] 0 1 }; FMatrix triple {{3 0 0} {0 3 0} {0 0 3}}
        trace add variable unrelated write list; trace add execution unused enter list
        fs setAccess { lappend accessList [list FILE [fileOf $arg(utt)]] }
        fs setDesc {
            fs read X $arg(FILE)
            if {[info exists ::gain]} { $fes lin X X $::gain 0 }
            if {[info commands triple] ne ""} { $fes matmul X X triple }
        }""")
    trainer.jobs = jobs
    janus.call("trainer", "train", list(dbase), "-align", "flat")
    other.train(list(dbase), align="flat")
    np.testing.assert_allclose(parameters(task), parameters(plain), rtol=1e-4)
    janus.eval("FVector sum; fs setDesc {$fes read X $arg(file); $fes meansub X X -upMean sum}")
    with pytest.raises(JanusError, match="changes sum.*configure -scratch {sum}"):
        trainer.train(list(dbase), align="flat")
    janus.eval("trainer configure -scratch sum")
    assert trainer.train(list(dbase), align="flat").frame_n


def test_checksums_follow_the_frames_alone(dbase):
    dbase["copy"] = dbase["u0"] | {"text": "OH"}
    _, trainer = trainer_for(dbase)
    first, copy, other, unlisted = trainer.checksums(["u0", "copy", "u1", "unlisted"], "X")
    assert first == copy != other and unlisted == "" and not trainer.skipped
    assert trainer.checksums([], "X") == []


def test_a_label_store_gives_back_the_last_path_of_each_utterance(dbase):
    (task, _), loaded = trainer_for(dbase), pyjanus.Path()
    writer, reader = pyjanus.LabelStore("labels"), pyjanus.LabelStore("labels")
    prepare(task, dbase["u0"])
    for align in (task.path.flat_start, task.path.viterbi):
        align(task.hmm)
        writer.save("a/b", task.path)
        for store in (reader, pickle.loads(pickle.dumps(writer))):
            assert store.load("a/b", loaded, hmm=task.hmm) == pytest.approx(task.path.score)
            assert loaded.segments("model", task.hmm) == task.path.segments("model", task.hmm)
    assert reader.item_n == 1
    with pytest.raises(JanusError, match="no labels for other"):
        reader.load("other", loaded, hmm=task.hmm)
    prepare(task, dbase["u0"] | {"text": "OH"})
    with pytest.raises(JanusError):
        reader.load("a/b", loaded, hmm=task.hmm)


def test_a_label_store_finds_single_files(dbase):
    (task, _), loaded = trainer_for(dbase), pyjanus.Path()
    prepare(task, dbase["u0"])
    task.path.viterbi(task.hmm)
    pathlib.Path("labels").mkdir()
    task.path.bsave("labels/a%2Fb")
    pyjanus.LabelStore("labels").load("a/b", loaded, hmm=task.hmm)
    assert loaded.segments("model", task.hmm) == task.path.segments("model", task.hmm)

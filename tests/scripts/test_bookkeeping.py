"""When the recipe trains again, and who may run. The steps are replaced by ones that only leave their result."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import soundfile

import pyjanus

FIRST_AUDIO = "data/audio/synth01-1.wav"


@pytest.fixture
def steps_run(workspace, run):
    """Run the recipe, and return the steps that it did not pass over."""
    scripts = workspace / "scripts"
    pairs = re.search(r"^set steps \{(.*?)\}", (scripts / "recipe.tcl").read_text(), re.M | re.S)[1].split()
    for step, result in zip(pairs[::2], pairs[1::2], strict=True):
        startup = "source [file join [file dirname [info script]] startup.tcl]"
        (scripts / f"{step}.tcl").write_text(f"{startup}\nputs {{ran {step}}}\nmkdir {result}\n")
    (scripts / "9-decode.tcl").write_text("")

    def run_recipe(*flags, script="recipe"):
        result = run(scripts / f"{script}.tcl", workspace, "-jobs", 1, *flags)
        assert result.returncode == 0, result.stderr
        return re.findall(r"^ran (.*)", result.stdout, re.M)

    run_recipe.all = pairs[::2]
    return run_recipe


def append(file, text):
    with open(file, "a") as stream:
        stream.write(text)


def test_it_trains_again_for_changed_audio_and_for_audio_that_has_come_back(workspace, steps_run):
    audio = workspace / FIRST_AUDIO
    audio.rename("away.wav")
    assert steps_run() == steps_run.all
    assert steps_run() == []
    os.rename("away.wav", audio)
    assert steps_run() == steps_run.all
    soundfile.write(audio, soundfile.read(audio, dtype="int16")[0][::-1], 16000)
    assert steps_run() == steps_run.all


def test_it_does_not_train_again_for_what_training_does_not_read(workspace, steps_run):
    steps_run()
    for name in ("prepare/notes", "prepare/dict~", "inienv/notes", "scripts/mine.tcl", "data/audio/new.wav"):
        (workspace / name).write_text("unrelated")
    os.utime(workspace / FIRST_AUDIO, (0, 0))
    shutil.copyfile(workspace / FIRST_AUDIO, workspace / "data/audio/synth10-1.wav")
    (workspace / "prepare/testIDs").write_text("synth09-1")
    (workspace / "prepare/langmod").unlink()
    shutil.rmtree(workspace / "exp/features")
    assert steps_run("-lmOrder", 3, "-lmWeight", 20, "-ldaDimN", "040") == []


def test_it_trains_again_for_a_flag_a_description_or_a_transcript(workspace, steps_run):
    steps_run()
    assert steps_run("-leafN", 70) == steps_run.all
    append(workspace / "prepare/featdesc", "$fes lin FEAT MSC 1 0\n")
    assert steps_run("-leafN", 70) == steps_run.all
    records = workspace / "prepare/dbase.dat"
    records.write_text(records.read_text().replace("{text ", "{text SIL ", 1))
    assert steps_run("-leafN", 70) == steps_run.all


def test_it_goes_on_from_a_step_that_was_edited_or_run_alone(workspace, steps_run):
    steps_run()
    append(workspace / "scripts" / f"{steps_run.all[2]}.tcl", "# edited\n")
    assert steps_run() == steps_run.all[2:]
    steps_run("-leafN", 5, script=steps_run.all[1])
    assert steps_run() == steps_run.all[1:]


def test_a_second_run_is_refused_until_the_first_is_killed(workspace, run):
    waiting = workspace / "scripts/waiting.tcl"
    waiting.write_text("source [file dirname [info script]]/startup.tcl; puts started; flush stdout; gets stdin")
    (workspace / "exp").mkdir()
    (workspace / "exp/3-flat-start.done").touch()
    command = [sys.executable, "-m", "pyjanus", waiting, workspace]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == "started\n"
        for script in ("recipe", "3-flat-start"):
            second = run(script, workspace)
            assert second.returncode == 1 and "another run is working in" in second.stderr
        first.kill()
    assert (workspace / "exp/3-flat-start.done").exists()
    assert run("1-initial-environment", workspace).returncode == 0


def test_closing_an_interpreter_frees_the_lock(workspace):
    for _ in range(2):
        with pyjanus.Interpreter([str(workspace)]) as janus:
            janus.source(workspace / "scripts/2-first-lda.tcl")
            with pytest.raises(pyjanus.JanusError, match="another run"):
                pyjanus.FolderLock(workspace / "exp")


def test_every_script_takes_the_lock_and_every_loop_takes_the_flags(small_demo):
    for script in (small_demo / "scripts").glob("*.tcl"):
        text = re.sub(r"(?m)^\s*#.*", "", script.read_text())
        assert "startup.tcl]" in text or not script.name[0].isdigit(), script.name
        for line in re.findall(r".*(?:parallelForeach|Trainer trainer).*", text):
            assert re.search(r"\{\*\}(\$(::)?(parallel|workers)|\[lightWork)", line), f"{script.name}: {line}"


def test_trainers_and_loops_run_on_the_scheduler(workspace, steps_run):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "dask"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        for script in ("recipe", "2-first-lda"):
            before = cluster.scheduler.n_tasks
            steps_run("-scheduler", cluster.scheduler_address, script=script)
            assert cluster.scheduler.n_tasks > before
    assert steps_run() == []


def test_help_lists_the_flags(run):
    result = run("recipe", "-help")
    assert result.returncode == 0
    assert {"-leafN", "-gaussianN", "-lmOrder", "-jobs", "-scheduler"} <= set(result.stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-leavN 3", "did you mean -leafN"),
        ("-leafN 0", '-leafN: expected a whole number from 1, not "0"'),
        ("-lmWeight nan", "-lmWeight: expected a number"),
        ("-jobs", "-jobs needs a value"),
        ("another", "usage"),
        ("-lmOrder 3", "has prepare/langmod"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_work(small_demo, run, words, message):
    result = run("recipe", small_demo, *words.split())
    assert result.returncode and message in result.stderr
    assert not (small_demo / "exp").exists()


def test_flags_stay_text(janus):
    table = ["-name", "text", "", "a name", "-size", "float", "2", "a size"]
    janus.call("set", "pairs", janus.call("readFlags", ["-name", "[exit] {", "a $b"], table))
    janus.eval("array set opt $pairs")
    assert [janus.eval(f"set opt({name})") for name in ("name", "size")] == ["[exit] {", "2.0"]
    assert janus.eval("lindex $opt(arguments) 0") == "a $b"

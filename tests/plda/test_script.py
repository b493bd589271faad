import re

from pyjanus.files.bundled import bundled

SCRIPT = bundled("scripts") / "speaker-verification.tcl"


def error_rates(run, workspace):
    result = run(SCRIPT, workspace)
    assert result.returncode == 0, result.stderr
    return {method: float(rate) for method, rate in re.findall(r"(\w+) +EER ([\d.]+)%", result.stdout)}


def test_from_the_demos_audio_to_an_error_rate(run):
    assert run("--demo", "demo").returncode == 0
    assert error_rates(run, "demo")["plda"] < 20


def test_plda_beats_the_cosine_on_real_speech(run, an4):
    rates = error_rates(run, an4)
    assert rates["plda"] < rates["cosine"] / 2

"""The tutorial's sixteen steps on part of the demo corpus, each in an interpreter of its own."""

import re
from pathlib import Path

from rapidfuzz.distance import Levenshtein

import pyjanus
from pyjanus.demo import make_workspace
from pyjanus.files.lists import split_list

SCHEME = Path(__file__).with_name("scheme.tcl")


def run_step(name):
    with pyjanus.Interpreter() as janus:
        janus.source(SCHEME)
        return janus.eval(name)


def test_the_whole_scheme_runs_in_janus_names(tmp_path, monkeypatch):
    (make_workspace(tmp_path / "demo") / "step").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "demo" / "step")
    ids = {name: Path("../prepare", name).read_text().split()[::3] for name in ("trainIDs", "testIDs")}
    for name, chosen in ids.items():
        Path(name).write_text("\n".join(chosen))
    steps = re.findall(r"^proc (step(\d+)\S+)", SCHEME.read_text(), re.MULTILINE)
    assert [int(number) for _, number in steps] == [*range(1, 17)]
    results = {int(number): run_step(name) for name, number in steps}

    sizes = [len(Path(f"dss-desc{step}").read_text().splitlines()) for step in (1, 12, 10)]
    assert sizes == sorted(set(sizes)), "clustering gives more models than phones, and fewer than polyphones"
    dbase = pyjanus.DBase("../prepare/dbase.dat")
    spoken = [dbase[utt]["text"].split() for utt in ids["testIDs"]]
    vocabulary = {word for record in dbase.values() for word in record["text"].split()}
    for result in (results[9], results[16], run_step("ibis")):
        for one_pass in zip(*map(split_list, split_list(result)), strict=True):
            heard = [[word for word in re.findall(r"[A-Z]+", text) if word in vocabulary] for text in one_pass]
            errors = sum(Levenshtein.distance(*pair) for pair in zip(spoken, heard, strict=True))
            assert errors <= 0.1 * sum(map(len, spoken))

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pyjanus import LDA, JanusError
from pyjanus.parallel.functions import parallel_map

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a real scheduler with two workers, all on the loopback interface."""
    folder = tmp_path_factory.mktemp("dask")
    processes = []
    # Dask would otherwise try for 30 s to reach a worker that a test has killed.
    environment = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}

    def start(*words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *words, *local]
        with open(folder / "log", "a") as log:
            processes.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        for threads in ("1", "2"):
            start(
                "worker",
                "--scheduler-file",
                "scheduler.json",
                "--no-nanny",
                "--nthreads",
                threads,
                "--local-directory",
                ".",
            )
        deadline = time.monotonic() + 120
        while not (folder / "scheduler.json").exists() or not (folder / "scheduler.json").read_text().endswith("}"):
            assert time.monotonic() < deadline and processes[0].poll() is None, (folder / "log").read_text()
            time.sleep(0.1)
        address = json.loads((folder / "scheduler.json").read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, {str(worker.pid) for worker in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_tcl_gives_the_bits_of_a_local_run(cluster, janus, utterances, bits, capsys):
    def accumulate(trainer: LDA, index: int):
        trainer.accu_arrays(*utterances[index])

    janus["accumulate"] = accumulate
    janus.eval("""
        proc train {args} {
            LDA lda
            set mark !
            parallelForeach i [lrepeat 5 0 9 17 39] -merge lda -independent 1 {*}$args {
                accumulate lda $i; after 10; puts $i$mark; list [pid] [pwd] $::env(CORPUS)
            }
        }
    """)
    janus.eval("set env(CORPUS) an4; train -jobs 1")
    expected, printed = bits(janus["lda"]), capsys.readouterr().out
    address, workers = cluster
    janus.eval(f"set results [train -scheduler {address}]; unset env(CORPUS)")
    assert bits(janus["lda"]) == expected and capsys.readouterr().out == printed
    assert set(janus.eval("lmap result $results {lindex $result 0}").split()) == workers
    assert janus.eval("lrange [lindex $results end] 1 2") == f"{os.getcwd()} an4"


def test_an_error_names_the_item(cluster, janus):
    with pytest.raises(JanusError, match=r'(?s)item 2 \(x 0\): divide by zero.*"expr'):
        janus.eval(f"parallelForeach x {{2 1 0}} -scheduler {cluster[0]} -jobs 1 {{ expr {{1 / $x}} }}")


def test_an_address_that_is_not_one():
    with pytest.raises(JanusError, match="no Dask scheduler answers at nonsense://127.0.0.1"):
        parallel_map(abs, [1], scheduler="nonsense://127.0.0.1")


def test_a_killed_worker_s_share_is_redone_and_counted_once(cluster, utterances, bits):
    def train(**options):
        lda = LDA()

        def body(index):
            lda.accu_arrays(*utterances[index])
            if index == 22 and "scheduler" in options and not Path("killed").exists():
                Path("killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        parallel_map(body, range(40), merge=[lda], **options)
        return bits(lda)

    assert train(scheduler=cluster[0]) == train(jobs=1)
    assert Path("killed").exists()

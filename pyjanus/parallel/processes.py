"""Local worker processes, from loky. They stay for the next loop, and go after a failure or with this process."""

import atexit
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyjanus.errors import JanusError, log
from pyjanus.memory import keep_freed_blocks
from pyjanus.parallel.worker import Chunk, Outcome, Surroundings, serve

ATTEMPTS = 3
CHUNKS_AHEAD = 4
"""For each worker. Outcomes wait for their turn to be merged, and this bounds how many."""

_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
"""A worker that grows has been sent larger models. loky would take that for a leak."""


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A new worker inherits the signal mask, where there is one, so that Ctrl-C while it starts is ours alone."""
    with ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


class _Pool:
    """Snapshots and outcomes go through files: a worker killed half way through a long message would block the pipe."""

    def __init__(self, size: int) -> None:
        from loky import ProcessPoolExecutor

        self.size = size
        self.folder = Path(tempfile.mkdtemp(prefix="pyjanus-"))
        self.executor = ProcessPoolExecutor(
            size, initializer=_start_worker, initargs=(os.getpid(), self.folder), env=_ONE_THREAD | _NO_RESTARTS
        )

    def submit(self, setting: Surroundings, chunk: Chunk) -> Future[None]:
        with _ctrl_c_held():
            return self.executor.submit(_run_chunk, self.folder, setting, chunk)

    def outcomes(self, snapshot: bytes, chunks: Sequence[Chunk]) -> Generator[Outcome]:
        setting = Surroundings.here()
        shared = self.folder / "snapshot"
        with shared.open("wb") as stream:
            pickle.dump((dict(os.environ), sys.path), stream)
            stream.write(snapshot)
        ahead = CHUNKS_AHEAD * self.size
        futures = deque(self.submit(setting, chunk) for chunk in chunks[:ahead])
        for index, chunk in enumerate(chunks):
            futures.popleft().result()
            futures.extend(self.submit(setting, later) for later in chunks[index + ahead : index + ahead + 1])
            file = self.folder / str(chunk.first)
            outcome = pickle.loads(file.read_bytes())
            file.unlink()
            yield outcome
        shared.unlink()


_pool: _Pool | None = None
_in_use = threading.RLock()


def run_in_processes(snapshot: bytes, chunks: Sequence[Chunk], jobs: int) -> Generator[Outcome]:
    """Yield the chunks' outcomes in order. Closing the generator early ends the workers."""
    global _pool
    needed = min(jobs, len(chunks))
    done, deaths, has_died = 0, 0, False
    with _in_use:
        while done < len(chunks):
            if _pool is None or not needed <= _pool.size <= jobs:
                stop_workers()
                _pool = _Pool(needed)
            try:
                for outcome in _pool.outcomes(snapshot, chunks[done:]):
                    done, deaths = done + 1, 0
                    yield outcome._replace(is_redone=has_died)
            except BrokenExecutor:
                stop_workers()
                deaths, has_died = deaths + 1, True
                if deaths == ATTEMPTS:
                    raise JanusError(
                        f"a worker died {ATTEMPTS} times in a row, at item {chunks[done].first} or soon after;"
                        " if memory is short, use fewer jobs"
                    ) from None
                log.warning("a worker died; the work from item %d on is done again", chunks[done].first)
            except BaseException:
                stop_workers()
                raise


@atexit.register
def stop_workers() -> None:
    """End the local workers and wait for them. The next loop starts new ones."""
    global _pool
    pool, _pool = _pool, None
    if pool is not None:
        pool.executor.shutdown(kill_workers=True)
        shutil.rmtree(pool.folder, ignore_errors=True)


def _start_worker(parent: int, folder: Path) -> None:
    import psutil

    def follow_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_freed_blocks()
    threading.Thread(target=follow_parent, daemon=True).start()


def _run_chunk(folder: Path, setting: Surroundings, chunk: Chunk) -> None:
    def fetch_snapshot() -> bytes:
        with (folder / "snapshot").open("rb") as stream:
            environment, sys.path[:] = pickle.load(stream)
            os.environ.clear()
            os.environ.update(environment | _ONE_THREAD)
            return stream.read()

    (folder / str(chunk.first)).write_bytes(serve(setting, fetch_snapshot, chunk))

"""The same chunks on a Dask cluster. Dask itself redoes the share of a worker that dies."""

import gc
import pickle
import warnings
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from pyjanus.errors import JanusError, import_extra, log
from pyjanus.parallel.worker import Chunk, Outcome, Surroundings, release, serve

CHUNKS_AHEAD = 2

# A Tcl interpreter belongs to one thread, and the working directory to the whole process.
_thread = ThreadPoolExecutor(1, "pyjanus")


def run_on_cluster(snapshot: bytes, chunks: Sequence[Chunk], address: str, jobs: int | None) -> Generator[Outcome]:
    """Yield the chunks' outcomes in order. `jobs` limits how many are under way at once."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JanusError(f"no Dask scheduler answers at {address}: {error}") from None
    setting = Surroundings.here()
    waiting = deque(chunks)
    futures: deque[Any] = deque()
    seen: set[str] = set()
    with client:
        try:
            if not client.nthreads():
                log.info("waiting for a worker to join %s", address)
            with warnings.catch_warnings():
                # Dask advises scattering large data, but scattered data dies with its workers.
                warnings.filterwarnings("ignore", "Sending large graph")
                shared = client.submit(bytes, snapshot, pure=False)
            for chunk in chunks:
                seen.update(workers := client.nthreads())
                ahead = jobs or CHUNKS_AHEAD * max(1, sum(workers.values()))
                while waiting and len(futures) < ahead:
                    # Pickled, or Dask would look for its own tasks and keys among the items.
                    task = cloudpickle.dumps((setting, waiting.popleft()))
                    futures.append(client.submit(_run_chunk, task, shared, pure=False, priority=len(waiting)))
                try:
                    outcome = futures.popleft().result()
                except distributed.KilledWorker:
                    raise JanusError(f"workers keep dying at item {chunk.first} or soon after") from None
                yield pickle.loads(outcome)._replace(is_redone=seen != client.nthreads().keys())
        except (OSError, CancelledError) as error:
            raise JanusError(f"the Dask cluster at {address} failed: {error}") from None
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(futures))
                    client.run(_release, setting.token, on_error="ignore")


def _run_chunk(task: bytes, snapshot: bytes) -> bytes:
    def run() -> bytes:
        setting, chunk = pickle.loads(task)
        with threadpool_limits(1):
            return serve(setting, lambda: snapshot, chunk)

    return _thread.submit(run).result()


def _release(token: str) -> None:
    _thread.submit(release, token)
    _thread.submit(gc.collect)  # what is left of the interpreter must be freed on its own thread

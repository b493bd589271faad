"""The parallel loop: cut the items into chunks, run them somewhere, and add up what comes back, in order."""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from typing import Any

from threadpoolctl import threadpool_limits

from pyjanus.errors import JanusError, quoted
from pyjanus.objects.base import Accumulator
from pyjanus.objects.progress import progress
from pyjanus.objects.sets import NamedSet
from pyjanus.parallel.body import LoopBody, lost_change
from pyjanus.parallel.own_modules import Variables, compare_modules
from pyjanus.parallel.shared_files import FilesOfLoop
from pyjanus.parallel.skips import SkipList
from pyjanus.parallel.snapshot import pack, title_of
from pyjanus.parallel.utterance_state import InCaller
from pyjanus.parallel.worker import Chunk, Copy, Outcome, replay

MAX_JOBS = 1024

Held = list[tuple[Accumulator, Any]]
"""Accumulators, each with statistics for it or None."""


def run_loop(
    body: LoopBody,
    items: Sequence[Any],
    merge: Iterable[Any],
    *,
    jobs: int | None,
    scheduler: str | None,
    chunks: int | None,
    skip: SkipList | None = None,
) -> list[Any]:
    """The body's result for each item. If anything fails, the merged objects are left as they were."""
    merged, body.may_skip = accumulators_of(merge), skip is not None
    if jobs is not None or not scheduler:
        jobs = _job_count(jobs)
    if chunks is None and not merged:
        chunks = max(chunk_count(len(items)), 8 * (jobs or MAX_JOBS // 8))  # with no sums, any cut gives the same
    pieces = cut(items, chunks)
    if not pieces:
        return []
    stays_here = not scheduler and (jobs == 1 or Copy.running > 0)
    results: list[Any] = []
    postponed: Held = []
    # The last bits of a matrix product can depend on the number of threads.
    with threadpool_limits(1), progress("parallel loop", len(items)) as advance:
        with _emptied(merged) as before:
            snapshot, objects = pack(body, merged, stays_here=stays_here)
        utterance, files, modules = InCaller(objects), FilesOfLoop(), dict[str, Variables]()
        if scheduler:
            from pyjanus.parallel.cluster import run_on_cluster

            outcomes = run_on_cluster(snapshot, pieces, scheduler, jobs)
        elif stays_here:
            outcomes = _run_here(snapshot, pieces)
        else:
            from pyjanus.parallel.processes import run_in_processes

            outcomes = run_in_processes(snapshot, pieces, jobs or 1)
        del snapshot
        with _restored_on_failure(before), closing(outcomes):
            for outcome in outcomes:
                replay(outcome.output)
                files.add(outcome.files, outcome.is_redone)
                if outcome.error:
                    if any(use.changed for use in outcome.files.uses.values()):
                        files.add(next(outcomes, Outcome()).files)  # that worker may have taken one away
                    files.finish()
                    raise outcome.error
                compare_modules(body, modules, outcome.modules)
                assert outcome.usage is not None
                utterance.receive(outcome.usage)
                body.receive(outcome.report)
                postponed += _merge(body, merged, outcome)
                results += outcome.results
                advance(len(outcome.results))
            files.finish()
            results = results if skip is None else skip.sift(results)
            _add_all(postponed)
    utterance.finish()
    return results


def chunk_count(item_n: int) -> int:
    """Rounding depends on where the sums are cut, so this must not depend on the number of workers."""
    return min(item_n, 8 * math.ceil(item_n**0.6 / 64))


def cut(items: Sequence[Any], count: int | None = None) -> list[Chunk]:
    if count is not None and count < 1:
        raise JanusError(f"the number of chunks must be at least 1, not {count}")
    count = min(count or chunk_count(len(items)), len(items))
    edges = [index * len(items) // count for index in range(count)] + [len(items)]
    return [Chunk(start, items[start:end]) for start, end in pairwise(edges)]


def accumulators_of(objects: Iterable[Any]) -> list[Accumulator]:
    """Each accumulator once. An object with a method `accumulators` stands for those too."""
    found: dict[int, Accumulator] = {}
    for each in objects:
        if not isinstance(each, Accumulator) and not hasattr(each, "accumulators"):
            raise JanusError(f"{title_of(each)} cannot be merged: a {type(each).__name__} accumulates no statistics")
        for member in (each, *getattr(each, "accumulators", tuple)()):
            if isinstance(member, Accumulator):
                found[id(member)] = member
    return list(found.values())


def _job_count(jobs: int | None) -> int:
    if jobs is None and (word := os.environ.get("PYJANUS_JOBS", "").strip()):
        if not word.isdecimal() or not 1 <= int(word) <= MAX_JOBS:
            raise JanusError(f"PYJANUS_JOBS must be a number from 1 to {MAX_JOBS}, not {quoted(word)}")
        return int(word)
    if jobs is None:
        from loky import cpu_count

        return cpu_count()
    if not 1 <= jobs <= MAX_JOBS:
        raise JanusError(f"the number of jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    return jobs


def _run_here(snapshot: bytes, chunks: Sequence[Chunk]) -> Generator[Outcome]:
    """One copy runs all chunks, so the last check sees every change. A long loop gets an early one too."""
    with closing(Copy(snapshot)) as copy:
        del snapshot
        for chunk in chunks:
            is_checked = chunk is chunks[-1] or (chunk is chunks[0] and len(chunk.items) > 500)
            yield copy.run(chunk, alone=True, check=is_checked)


@contextmanager
def _emptied(merged: Sequence[Accumulator]) -> Iterator[Held]:
    """Take the statistics out for the length of the block."""
    held: Held = []
    try:
        held += ((each, each.take_statistics()) for each in merged if not _writes_files(each))
        yield held
    finally:
        _add_all(held)


@contextmanager
def _restored_on_failure(before: Held) -> Iterator[None]:
    sizes = [(each, len(each)) for each, _ in before if isinstance(each, NamedSet)]
    try:
        yield
    except BaseException:
        for accumulator, _ in before:
            accumulator.take_statistics()
        for each, size in sizes:
            each.truncate(size)
        _add_all(before)
        raise


def _merge(body: LoopBody, merged: Sequence[Any], outcome: Outcome) -> Held:
    """Add a chunk's statistics to the originals. Returns those that must wait until nothing can fail."""
    postponed: Held = []
    for accumulator, statistics, new_items in zip(merged, outcome.statistics, outcome.new_items, strict=True):
        if _writes_files(accumulator):
            postponed.append((accumulator, statistics))
        else:
            _add_all([(accumulator, statistics)])
        if any(name not in accumulator for name in new_items) and title_of(accumulator) not in body.scratch:
            raise lost_change(body, title_of(accumulator))
    return postponed


def _writes_files(accumulator: Accumulator) -> bool:
    """What has reached a dump file cannot be taken back."""
    return hasattr(accumulator, "hold_in_memory")


def _add_all(pairs: Held) -> None:
    for accumulator, statistics in pairs:
        if statistics is not None:
            accumulator.add_statistics(statistics)

"""Working through one speaker's recordings: they are cut into clips, adapted to together, and searched one by one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.adaptation.adapter import Adapter
from pyjanus.alignment.timed import Alignment
from pyjanus.errors import JanusError, is_fault_of_utterance
from pyjanus.features.feature import Frames
from pyjanus.objects.progress import progress
from pyjanus.system.recordings import FrontEnd, Heard, Recording, Unusable

LONG_FRAMES = 6000
"""A longer recording is adapted to on its own, a section at a time, since its speakers may change."""
LEAST_SECTION_FRAMES, MOST_SECTION_FRAMES = 1500, 10_000

Found = TypeVar("Found")


class Clip(NamedTuple):
    """Some frames of a recording."""

    first: int
    stop: int
    task: Any = None
    """Whatever else the search needs."""


class Worker(ABC, Generic[Found]):
    """Several threads may use one at once."""

    adaptation_frames = math.inf
    """No further short recording is adapted to once there are so many frames."""
    pass_n = 1
    """Of the first passes that adaptation makes."""

    def __init__(self, front_end: FrontEnd, adapter: Adapter | None) -> None:
        self.front_end = front_end
        self.adapter = None if front_end.norm is None else adapter or Adapter(front_end.senone_set)

    @abstractmethod
    def clips(self, recording: Recording, heard: Heard) -> list[Clip]: ...

    @abstractmethod
    def first_pass(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Posteriors: ...

    @abstractmethod
    def search(self, clip: Clip, utterance: Utterance, scorer: Scorer) -> Found: ...

    @abstractmethod
    def joined(self, heard: Heard, clips: Sequence[Clip], found: Sequence[Found]) -> Alignment: ...

    def reconsidered(self, found: Found, search_alone: Callable[[], Found]) -> Found:
        """A clip may be of another speaker than those around it. The function searches it with only its own mean."""
        return found

    def one(self, recording: Recording) -> Alignment:
        ((_, result),) = self.speaker([recording])
        if isinstance(result, Exception):
            raise result
        return result

    def speaker(self, recordings: Sequence[Recording]) -> Iterator[tuple[Recording, Alignment | Exception]]:
        """Each recording with its result or its fault, in any order."""
        short: list[_Job] = []
        for recording in recordings:
            try:
                heard = self.front_end.hear(recording)
                job = _Job(recording, heard, self.clips(recording, heard))
            except (JanusError, OSError) as error:
                if not is_fault_of_utterance(error):
                    raise
                yield recording, error
                continue
            if job.clips[-1].stop <= LONG_FRAMES:
                short.append(job)
            else:
                yield self._finish(job, self._long_searches(job))
        if short:
            searches = iter(
                self._searches([(job, clip) for job in short for clip in job.clips], self.adaptation_frames)
            )
            with progress("Recordings", len(short)) as advance:
                for job in short:
                    yield self._finish(job, iter([next(searches) for _ in job.clips]))
                    advance(1)

    def _long_searches(self, job: "_Job") -> Iterator[Callable[[], Found]]:
        with progress(job.recording.name, len(job.clips)) as advance:
            for section in sections(job.clips, job.heard.utterance.frames):
                for search in self._searches([(job, clip) for clip in section]):
                    yield search
                    advance(1)

    def _searches(self, clips: Sequence[tuple["_Job", Clip]], enough: float = math.inf) -> list[Callable[[], Found]]:
        """Adapt to these clips. Each function then searches one of them."""
        sources = [partial(job.heard.part, clip.first, clip.stop) for job, clip in clips]
        lengths = accumulate(clip.stop - clip.first for _, clip in clips)
        some = sources[: 1 + sum(length < enough for length in lengths)]
        adapted = self.adapter and self.adapter.adapt(
            some, lambda n, *rest: self.first_pass(clips[n][1], *rest), self.pass_n
        )

        def search(clip: Clip, source: Callable[[float], Utterance]) -> Found:
            if not (self.adapter and adapted):
                return self.search(clip, utterance := source(1.0), self.front_end.senone_set.scorer(utterance))
            alone = partial(self.adapter.adapt, [source], lambda _, *rest: self.first_pass(clip, *rest), 0)
            found = self.search(clip, *adapted.prepare(source))
            return self.reconsidered(found, lambda: self.search(clip, *alone().prepare(source)))

        return [partial(search, clip, source) for (_, clip), source in zip(clips, sources, strict=True)]

    def _finish(self, job: "_Job", searches: Iterator[Callable[[], Found]]) -> tuple[Recording, Alignment | Exception]:
        try:
            return job.recording, self.joined(job.heard, job.clips, [search() for search in searches])
        except JanusError as error:
            if not is_fault_of_utterance(error):
                raise
            return job.recording, Unusable(f"{job.recording.name}: {error}", job.heard.span)


def sections(clips: list[Clip], frames: Frames) -> Iterator[list[Clip]]:
    """Divide clips again and again where the mean frame changes most, as it does between speakers."""
    sizes = np.array([clip.stop - clip.first for clip in clips])
    sums = np.array([frames[clip.first : clip.stop].sum(axis=0, dtype=float) for clip in clips])
    sums /= np.maximum(frames.std(axis=0), 1e-9)
    pending = [(0, len(clips))]
    while pending:
        first, stop = pending.pop()
        counts, totals = sizes[first:stop].cumsum(), sums[first:stop].cumsum(axis=0)
        before, after = counts[:-1], counts[-1] - counts[:-1]
        allowed = np.minimum(before, after) >= LEAST_SECTION_FRAMES
        if counts[-1] <= MOST_SECTION_FRAMES or not allowed.any():
            yield clips[first:stop]
            continue
        changes = np.square(totals[:-1] - np.outer(before / counts[-1], totals[-1])).sum(axis=1) / before / after
        middle = first + 1 + int(np.where(allowed, changes, -1).argmax())
        pending += (middle, stop), (first, middle)


class _Job(NamedTuple):
    recording: Recording
    heard: Heard
    clips: list[Clip]

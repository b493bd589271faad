"""Working through one speaker's recordings: they are cut into clips, adapted to together, and searched one by one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from pyjanus.acoustic.scoring import Posteriors, Scorer, Utterance
from pyjanus.adaptation.adapter import DECODING_PASSES, Adapted, Adapter
from pyjanus.alignment.timed import Alignment
from pyjanus.errors import JanusError, is_fault_of_utterance
from pyjanus.features.feature import Frames
from pyjanus.objects.progress import progress
from pyjanus.system.recordings import FrontEnd, Heard, Recording, Unusable

LONG_FRAMES = 6000
"""A longer recording is adapted to on its own, a section at a time, since its speakers may change."""
LEAST_SECTION_FRAMES, MOST_SECTION_FRAMES = 1500, 10_000

Found = TypeVar("Found")
Finding = tuple[Recording, Alignment | Exception]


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
    recognises = False
    """The words are unknown, so adaptation makes further passes, and scales the costs for the language model."""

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

    def speaker(self, recordings: Sequence[Recording]) -> Iterator[Finding]:
        """Each recording with its result or its fault, in any order."""
        waiting: list[_Job] = []
        adapted: Adapted | None = None
        for recording in recordings:
            try:
                heard = self.front_end.hear(recording, adapted.warp if adapted else 1.0)
                job = _Job(recording, heard, self.clips(recording, heard))
            except (JanusError, OSError) as error:
                if not is_fault_of_utterance(error):
                    raise
                yield recording, error
                continue
            if heard.bounds[-1] > LONG_FRAMES:
                yield self._finish(job, self._by_section(job))
                continue
            waiting.append(job)
            if adapted or sum(each.heard.bounds[-1] for each in waiting) >= self.adaptation_frames:
                adapted = adapted or self._adapt(waiting)
                yield from (self._finish(each, self._searches(each, adapted)) for each in waiting)
                waiting = []
        if waiting:
            adapted = self._adapt(waiting)
            yield from (self._finish(each, self._searches(each, adapted)) for each in waiting)

    def _adapt(self, jobs: Sequence["_Job"], pass_n: int | None = None) -> Adapted | None:
        if self.adapter is None:
            return None
        clips = [clip for job in jobs for clip in job.clips]
        sources = [partial(job.heard.part, clip.first, clip.stop) for job in jobs for clip in job.clips]
        pass_n = (DECODING_PASSES if self.recognises else 1) if pass_n is None else pass_n
        return self.adapter.adapt(
            sources, lambda n, *rest: self.first_pass(clips[n], *rest), pass_n, scaled=self.recognises
        )

    def _by_section(self, job: "_Job") -> Iterator[Found]:
        with progress(job.recording.name, len(job.clips)) as advance:
            for clips in sections(job.clips, job.heard.utterance.frames):
                section = job._replace(clips=clips)
                yield from self._searches(section, self._adapt([section]))
                advance(len(clips))

    def _searches(self, job: "_Job", adapted: Adapted | None) -> Iterator[Found]:
        for clip in job.clips:
            found = self._search(job.heard, clip, adapted)
            yield self.reconsidered(found, partial(self._search_alone, job, clip)) if adapted else found

    def _search_alone(self, job: "_Job", clip: Clip) -> Found:
        return self.search(clip, *self.prepared_alone(job.recording, job.heard, clip))

    def prepared_alone(self, recording: Recording, heard: Heard, clip: Clip) -> tuple[Utterance, Scorer]:
        """With the clip's own warp and mean, and no transform."""
        adapted = self._adapt([_Job(recording, heard, [clip])], pass_n=0)
        assert adapted is not None
        return adapted.prepare(partial(heard.part, clip.first, clip.stop))

    def _search(self, heard: Heard, clip: Clip, adapted: Adapted | None) -> Found:
        source = partial(heard.part, clip.first, clip.stop)
        if adapted:
            return self.search(clip, *adapted.prepare(source))
        return self.search(clip, utterance := source(1.0), self.front_end.senone_set.scorer(utterance))

    def _finish(self, job: "_Job", searches: Iterator[Found]) -> Finding:
        try:
            return job.recording, self.joined(job.heard, job.clips, list(searches))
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

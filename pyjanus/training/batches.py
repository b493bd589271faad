"""A pass's work on one chunk of utterances: each step is taken for a whole batch of them before the next step.

Short steps run faster when they follow each other, since their code then stays in the processor's caches.
The Gaussians are made ready for scoring once for the batch. The senones accumulate once for it too, which gives each
Gaussian enough frames to fill the vector registers.
"""

import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np

from pyjanus.acoustic.mixtures import Mixtures
from pyjanus.acoustic.scoring import Posteriors, Utterance, joined
from pyjanus.alignment.graph import StateGraph
from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.label_store import LabelStore
from pyjanus.alignment.path import Path
from pyjanus.alignment.search import WIDTH, align, spread_evenly
from pyjanus.errors import UtteranceError, blaming_utterance, explain, is_fault_of_utterance
from pyjanus.files import FilePath
from pyjanus.files.archive import kept_open
from pyjanus.files.lists import split_list
from pyjanus.objects.sets import collector_paused
from pyjanus.parallel.body import LoopBody, item_error
from pyjanus.parallel.loop import accumulators_of
from pyjanus.parallel.skips import Skipped

AlignMethod = Literal["viterbi", "fwdBwd", "flat"]

BATCH_FRAMES = 30_000
BATCH_UTTERANCES = 200


class Job:
    """One utterance, with what the steps have found so far."""

    utterance: Utterance
    text: str
    models: str
    """Stands for all that chooses the transcript's senones."""
    graph: StateGraph
    path: Path
    posteriors: Posteriors
    skipped: Skipped | None = None

    def __init__(self, index: int, name: str) -> None:
        self.index, self.name = index, name


@dataclass
class PassBody(LoopBody):
    """Its result for an utterance is a number of frames and a cost. A batch's whole cost goes to one of them."""

    evaluate: Callable[[str], None]
    hmm: HMM
    into: Sequence[Any]
    method: AlignMethod
    opt_word: str
    beam: float
    labels: LabelStore | None
    corpus_labels: FilePath | None
    save: LabelStore | None
    scratch: Sequence[str]

    def __post_init__(self) -> None:
        self.senones, self.signature = self.hmm.amodel_set.senone_set, self.hmm.signature
        self.others = [each for each in self.into if each is not self.senones]
        self.trains = len(self.others) < len(self.into)
        self.aligns = self.labels is None and self.corpus_labels is None
        self.needs_states = self.save is not None or any(each.needs_states for each in accumulators_of(self.into))

    def outer(self) -> Mapping[str, Any]:
        return {"the trainer": self.evaluate, "its objects": self.into}

    def spell(self, flag: str, names: Sequence[str]) -> str:
        where = "the Trainer's configure" if flag == "scratch" else "a parallelForeach with"
        return f"{where} -{flag} {{{' '.join(names)}}}"

    def run(self, items: Sequence[str], first: int, item_done: Callable[[], None]) -> tuple[list[Any], None]:
        results: list[Any] = []
        jobs = map(Job, count(first), items)
        while len(results) < len(items):
            with collector_paused(), kept_open():
                results += self._run_batch(self._next_batch(jobs))
            item_done()
        return results, None

    def _next_batch(self, jobs: Iterator[Job]) -> list[Job]:
        """Other accumulators, and a cost function, may read the FeatureSet's current utterance: they get one alone."""
        batch, frame_n = [], 0
        most = 1 if self.others or self.senones.cost_function else BATCH_UTTERANCES
        for job in jobs:
            batch.append(job)
            if _attempt(self._read, job) and (self.trains or self.aligns):
                frame_n += len(job.utterance.frames)
            if frame_n >= BATCH_FRAMES or len(batch) == most:
                break
        return batch

    def _run_batch(self, batch: list[Job]) -> list[Any]:
        jobs, costs = batch, {}
        if self.aligns and (jobs := _survivors(self._make_graph, jobs)):
            mixtures = self.senones.frozen_mixtures(np.concatenate([job.graph.senones for job in jobs]))
            jobs = _survivors(partial(self._align, mixtures), jobs)
        elif self.labels:
            jobs = _survivors(self._load_labels, jobs)
        jobs = _survivors(self._use_path, jobs)
        if self.save is not None:
            self.save.save_all([(job.name, job.path, job.models) for job in jobs])
        if self.trains and jobs:
            costs[jobs[0]] = self.senones.accumulate(*joined([(job.utterance, job.posteriors) for job in jobs]))
        return [job.skipped or (job.path.frame_n, costs.get(job, 0.0)) for job in batch]

    def _read(self, job: Job) -> None:
        self.evaluate(job.name)
        if self.corpus_labels is None:
            job.text = text_of(self.senones.feature_set.record, job.name)
            job.models = self.signature and f"{self.signature} {self.opt_word} {job.text}"
        else:
            job.path = Path()
            file = os.path.join(self.corpus_labels, job.name)
            job.path.read_labels(file, self.senones.stream[0].distrib_set, spare=1)
        if self.trains or self.aligns:
            job.utterance = self.senones.current()

    def _make_graph(self, job: Job) -> None:
        make_hmm(self.hmm, job.text, self.opt_word)
        job.graph = self.hmm.graph

    def _align(self, mixtures: Sequence[Mixtures], job: Job) -> None:
        if self.method == "flat":
            aligned = spread_evenly(job.graph, len(job.utterance.frames))
        else:
            width = WIDTH if self.method == "fwdBwd" else 0
            aligned = align(job.graph, self.senones.scorer(job.utterance, mixtures), beam=self.beam, width=width)
        job.path = Path.of(job.graph, aligned, job.utterance)

    def _load_labels(self, job: Job) -> None:
        assert self.labels is not None
        job.path = Path()
        if self.needs_states or not self.labels.fill_senones(job.name, job.path, self.senones, job.models):
            self._make_graph(job)
            self.labels.fill(job.name, job.path, self.hmm)

    def _use_path(self, job: Job) -> None:
        if self.trains:
            self.senones.check_path(job.path, job.utterance)
            job.posteriors = self.senones.posteriors(job.path)
        for each in self.others:
            each.accu(job.path)


def text_of(record: Mapping[str, str], utterance: str) -> str:
    if (text := record.get("text", record.get("TEXT"))) is None:
        raise UtteranceError(f"the record of {utterance} has no text")
    return text


def make_hmm(hmm: HMM, text: str, opt_word: str) -> None:
    with blaming_utterance():
        words = split_list(text)
    hmm.make(words, opt_word=[opt_word] if opt_word else [])


def _survivors(step: Callable[[Job], None], jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if _attempt(step, job)]


def _attempt(step: Callable[[Job], None], job: Job) -> bool:
    """Whether the utterance is still in the pass after this step."""
    try:
        if not job.skipped:
            step(job)
    except Exception as error:
        if not is_fault_of_utterance(error):
            trace = "".join(traceback.format_tb(error.__traceback__)[1:])
            raise item_error(job.index, repr(job.name), explain(error), trace) from error
        job.skipped = Skipped(job.name, explain(error))
    return not job.skipped

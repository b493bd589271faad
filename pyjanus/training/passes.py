"""A pass over the training data, on every core: align each utterance, accumulate along the path, and update."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.label_store import LabelStore
from pyjanus.alignment.search import BEAM
from pyjanus.dbase.dbase import DBase
from pyjanus.errors import JanusError
from pyjanus.features.store import FeatureStore
from pyjanus.files import FilePath
from pyjanus.files.lists import split_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.parallel.functions import parallel_map
from pyjanus.parallel.loop import run_loop
from pyjanus.parallel.skips import SkipList, where_possible
from pyjanus.training.batches import AlignMethod, PassBody, make_hmm, text_of


class PassResult(NamedTuple):
    frame_n: int
    cost: float
    """Of a frame, on average, under the models as they were; 0 unless the senones accumulated."""


class Trainer(JanusObject):
    """Runs passes over utterances. One whose own data is at fault is skipped and reported; any other error stops it."""

    parts = ["hmm", "dbase", "store", "skipped"]
    opt_word = Option("SIL", "the word that may come between the others; empty for none")
    beam = Option(BEAM, "beam of the alignments", low=1e-3)
    jobs = Option(0, "number of processes; 0 is PYJANUS_JOBS, or one for each core", low=0)
    scheduler = Option("", "address of a Dask cluster to run on")
    scratch = Option("", "a list of the script's objects that the description may change, such as a work matrix")

    def __init__(
        self, hmm: HMM, dbase: DBase, *, store: FeatureStore | None = None, skip: SkipList | None = None
    ) -> None:
        """
        dbase: its records have the transcript as text or TEXT
        store: gives the features; without it they are computed in every pass
        skip: receives the skipped utterances
        """
        if store is not None and any(each is not store.feature_set for each in hmm.amodel_set.senone_set.feature_sets):
            raise JanusError(
                "the models use another FeatureSet than the store's; make the store for theirs, or give none"
            )
        self.hmm, self.dbase, self.store, self.skipped = hmm, dbase, store, SkipList() if skip is None else skip

    @command
    def normalise(self, utterances: Sequence[str], *, prior: bool = False) -> int:
        """Find the means of these utterances' speakers for the feature set's SpeakerNorm. Return the number of frames.

        prior: as for the SpeakerNorm's update
        """
        norm = self.hmm.amodel_set.senone_set.feature_set.norm
        if norm is None:
            raise JanusError("the feature set has no SpeakerNorm; give it one with setNorm")
        frame_n = sum(self.map(self._add_to_mean, utterances, [norm]))
        norm.update(prior=prior)
        return frame_n

    @command
    def accu(
        self,
        utterances: Sequence[str],
        into: Sequence[JanusObject] = (),
        *,
        align: AlignMethod = "viterbi",
        labels: LabelStore | None = None,
        corpus_labels: FilePath | None = None,
        save: LabelStore | None = None,
    ) -> PassResult:
        """Accumulate each utterance along its path. Return the number of frames and their mean cost.

        into: the objects that accumulate, such as a SenoneSet, an LDA or an MLLT
        align: how a path is found where no labels are given; flat divides the frames evenly
        labels: take the paths from here
        corpus_labels: or from this folder of label files, each under its utterance's name
        save: receives the paths
        """
        if corpus_labels is not None and (labels or save):
            raise JanusError("-corpusLabels goes with neither -labels nor -save: such labels name no words or states")
        if corpus_labels is not None and not os.path.isdir(corpus_labels):
            raise JanusError(f"{corpus_labels}: there is no such folder of labels")
        if labels is not None:
            labels.refresh()
        scratch = split_list(self.scratch)
        body = PassBody(
            self.eval, self.hmm, into, align, self.opt_word, self.beam, labels, corpus_labels, save, scratch
        )
        frame_n, cost = map(sum, zip(*run_loop(body, utterances, into, **self._settings(utterances)), strict=True))
        return PassResult(frame_n, cost / frame_n)

    @command
    def train(
        self,
        utterances: Sequence[str],
        *,
        align: AlignMethod = "viterbi",
        labels: LabelStore | None = None,
        corpus_labels: FilePath | None = None,
        save: LabelStore | None = None,
    ) -> PassResult:
        """One iteration of EM: clear the models' accumulators, accumulate as accu does, and update."""
        senones = self.hmm.amodel_set.senone_set
        senones.create_accus()
        senones.clear_accus()
        result = self.accu(utterances, [senones], align=align, labels=labels, corpus_labels=corpus_labels, save=save)
        senones.update()
        return result

    @command
    def checksums(self, utterances: Sequence[str], feature: str) -> list[str]:
        """Return a checksum of each utterance's frames, or {} where its data is at fault. That is not reported."""
        return self.map(partial(self._checksum, feature), utterances) if utterances else []

    @command
    def record(self, utterance: str) -> dict[str, str]:
        """Return an utterance's record, as eval uses it."""
        return {"utt": utterance} | self.dbase[utterance]

    @command
    def speakers(self, utterances: Sequence[str]) -> list[list[str]]:
        """Return a list of utterances for each speaker. Those whose records are at fault are left out."""
        features, groups = self.hmm.amodel_set.senone_set.feature_set, dict[str, list[str]]()
        for utterance, speaker in where_possible(
            utterances, lambda each: features.speaker_in(self.record(each))
        ).items():
            groups.setdefault(speaker, []).append(utterance)
        return list(groups.values())

    @command
    def eval(self, utterance: str) -> None:
        """Make an utterance's features current."""
        (self.hmm.amodel_set.senone_set if self.store is None else self.store).eval(self.record(utterance))

    @command
    def make(self, utterance: str) -> None:
        """Make an utterance's features current, and the HMM for its transcript."""
        self.eval(utterance)
        make_hmm(self.hmm, text_of(self.hmm.amodel_set.senone_set.feature_set.record, utterance), self.opt_word)

    def map(self, work: Callable[[str], Any], utterances: Sequence[str], merge: Sequence[Any] = ()) -> list[Any]:
        """`parallel_map` with this trainer's settings."""
        return parallel_map(
            work, utterances, merge=merge, scratch=split_list(self.scratch), **self._settings(utterances)
        )

    def summary(self) -> str:
        return f"{len(self.dbase)} records, {len(self.skipped)} skipped"

    def _settings(self, utterances: Sequence[str]) -> dict[str, Any]:
        if not utterances:
            raise JanusError("the list of utterances is empty")
        return {"jobs": self.jobs or None, "scheduler": self.scheduler or None, "chunks": None, "skip": self.skipped}

    def _checksum(self, feature: str, utterance: str) -> str:
        features = self.hmm.amodel_set.senone_set.feature_set

        def checksum(utterance: str) -> str:
            self.eval(utterance)
            return hashlib.sha256(features.frames(feature).tobytes()).hexdigest()[:16]

        return where_possible([utterance], checksum).get(utterance, "")

    def _add_to_mean(self, utterance: str) -> int:
        self.eval(utterance)
        features = self.hmm.amodel_set.senone_set.feature_set
        assert features.norm is not None
        features.norm.accu(features)
        return len(features[features.norm.source])

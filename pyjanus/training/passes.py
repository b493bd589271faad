"""A pass over the training data, on every core: align each utterance, accumulate along the path, and update."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.label_store import LabelStore
from pyjanus.alignment.path import Path
from pyjanus.alignment.search import BEAM
from pyjanus.dbase.dbase import DBase
from pyjanus.errors import JanusError, UtteranceError, blaming_utterance, is_fault_of_utterance
from pyjanus.features.store import FeatureStore
from pyjanus.files import FilePath
from pyjanus.files.lists import split_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.parallel.functions import parallel_map
from pyjanus.parallel.loop import accumulators_of
from pyjanus.parallel.skips import SkipList, where_possible

Method = Literal["viterbi", "fwdBwd", "flat"]


class PassResult(NamedTuple):
    frame_n: int
    cost: float
    """Of a frame, on average, under the models as they were; 0 unless the senones accumulated."""


class Paths(NamedTuple):
    """Where a pass gets its paths, and where it saves them."""

    align: Method
    labels: LabelStore | None
    corpus_labels: FilePath | None
    save: LabelStore | None
    signature: str
    """The HMM's."""
    needs_states: bool


class Trainer(JanusObject):
    """Runs passes over utterances. One whose own data is at fault is skipped and reported; any other error stops it."""

    parts = ["hmm", "dbase", "store", "skipped"]
    opt_word = Option("SIL", "the word that may come between the others; empty for none")
    beam = Option(BEAM, "beam of the alignments", low=1e-3)
    jobs = Option(0, "number of processes; 0 is PYJANUS_JOBS, or one for each core", low=0)
    scheduler = Option("", "address of a Dask cluster to run on")

    def __init__(
        self, hmm: HMM, dbase: DBase, *, store: FeatureStore | None = None, skip: SkipList | None = None
    ) -> None:
        """
        dbase: its records have the transcript as text or TEXT
        store: gives the features; without it they are computed in every pass
        skip: receives the skipped utterances
        """
        self.hmm, self.dbase, self.store, self.skipped = hmm, dbase, store, SkipList() if skip is None else skip
        self._path = Path()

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
        align: Method = "viterbi",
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
        if labels is not None:
            labels.refresh()
        needs_states = save is not None or any(each.needs_states for each in accumulators_of(into))
        work = partial(
            self._accumulate, Paths(align, labels, corpus_labels, save, self.hmm.signature, needs_states), into
        )
        frame_n, cost = map(sum, zip(*self.map(work, utterances, into), strict=True))
        return PassResult(frame_n, cost / frame_n)

    @command
    def train(
        self,
        utterances: Sequence[str],
        *,
        align: Method = "viterbi",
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
        self._make_hmm(self._text(utterance))

    def map(self, work: Callable[[str], Any], utterances: Sequence[str], merge: Sequence[Any] = ()) -> list[Any]:
        """`parallel_map` with this trainer's settings."""
        if not utterances:
            raise JanusError("the list of utterances is empty")
        jobs, scheduler = self.jobs or None, self.scheduler or None
        return parallel_map(work, utterances, merge=merge, jobs=jobs, scheduler=scheduler, skip=self.skipped)

    def summary(self) -> str:
        return f"{len(self.dbase)} records, {len(self.skipped)} skipped"

    def _checksum(self, feature: str, utterance: str) -> str:
        try:
            self.eval(utterance)
            frames = self.hmm.amodel_set.senone_set.feature_set.frames(feature)
        except (JanusError, OSError) as error:
            if not is_fault_of_utterance(error):
                raise
            return ""
        return hashlib.sha256(frames.tobytes()).hexdigest()[:16]

    def _add_to_mean(self, utterance: str) -> int:
        self.eval(utterance)
        features = self.hmm.amodel_set.senone_set.feature_set
        assert features.norm is not None
        features.norm.accu(features)
        return len(features[features.norm.source])

    def _accumulate(self, paths: Paths, into: Sequence[Any], utterance: str) -> tuple[int, float]:
        path, senones = self._path, self.hmm.amodel_set.senone_set
        self.eval(utterance)
        if paths.corpus_labels is not None:
            path.read_labels(os.path.join(paths.corpus_labels, utterance), senones.stream[0].distrib_set, spare=1)
        else:
            self._fill(paths, utterance)
        results = [(each, each.accu(path)) for each in into]
        return path.frame_n, sum(result for each, result in results if each is senones)

    def _fill(self, paths: Paths, utterance: str) -> None:
        path, hmm, labels, text = self._path, self.hmm, paths.labels, self._text(utterance)
        models = paths.signature and f"{paths.signature} {self.opt_word} {text}"
        if (
            labels
            and not paths.needs_states
            and labels.fill_senones(utterance, path, hmm.amodel_set.senone_set, models)
        ):
            return
        self._make_hmm(text)
        if labels:
            labels.fill(utterance, path, hmm)
        elif paths.align == "flat":
            path.flat_start(hmm)
        else:
            (path.viterbi if paths.align == "viterbi" else path.fwd_bwd)(hmm, beam=self.beam)
        if paths.save:
            paths.save.save_with_senones(utterance, path, models)

    def _text(self, utterance: str) -> str:
        record = self.hmm.amodel_set.senone_set.feature_set.record
        if (text := record.get("text", record.get("TEXT"))) is None:
            raise UtteranceError(f"the record of {utterance} has no text")
        return text

    def _make_hmm(self, text: str) -> None:
        with blaming_utterance():
            words = split_list(text)
        self.hmm.make(words, opt_word=[self.opt_word] if self.opt_word else [])

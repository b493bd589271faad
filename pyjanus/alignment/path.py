"""The Path object: filled by hand, from label files, or by aligning an HMM."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.items import SPARE_FRAMES, PathItems
from pyjanus.acoustic.scoring import Excerpt, Utterance
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.alignment.graph import StateGraph
from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.label_files import LABELS_FORMAT, Labels, pack_labels, unpack_labels
from pyjanus.alignment.search import BEAM, WIDTH, Aligned, align, spread_evenly
from pyjanus.alignment.timed import Alignment, Level, Segment
from pyjanus.errors import JanusError, UtteranceError, blaming_utterance, check_index
from pyjanus.features.evaluation import AnyRecord
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.stored import Arrays
from pyjanus.labels.frames import PARTIAL_KEY, LabelFormat, read_frame_labels
from pyjanus.lexicon.dictionary import base_spelling
from pyjanus.objects.marks import command, option
from pyjanus.plots.features import show_tiers


class Path(PathItems):
    """Says which models each frame of an utterance belongs to."""

    per_utterance = ["graph", "_score", "_beam", "_timing"]
    not_built = [
        *("labels", "lscore", "stateMatrix", "senoneMatrix", "phoneMatrix", "wordMatrix"),
        *("-skip", "-label", "-bpMod", "-bpMul", "-width"),
    ]

    def start_frames(self, first: int, count: int, *, whole: bool = False) -> None:
        super().start_frames(first, count, whole=whole)
        self.graph: StateGraph | None = None
        """The HMM's states as they were when the path was made from it."""
        self._score = self._beam = 0.0
        self._timing = 0.0, 0.01

    @property
    @option
    def score(self) -> float:
        """the alignment's cost: its negative log probability"""
        return self._score

    @command
    def make(self, senone_set: SenoneSet, *, from_: int = 0, to: int = -1) -> None:
        """Start again with empty frames.

        from_: the feature's frame that becomes itemList(0)
        to: the last frame, which is included
        """
        if from_ < 0 or to < from_ - 1:
            raise JanusError(f"frames {from_} to {to} are not a range")
        self.start_frames(from_, to - from_ + 1)
        self.model_names = senone_set.model_names

    @command
    def reset(self) -> None:
        """Remove every frame."""
        self.start_frames(0, 0)

    @command
    def read_labels(
        self,
        file: FilePath,
        distrib_set: DistribSet,
        *,
        format: LabelFormat | None = None,
        key: str | None = None,
        tier: str | None = None,
        feature: str | None = None,
        partial: bool = False,
        spare: int = 0,
    ) -> None:
        """Fill the path with distribution indices from a label file, for the utterance that was last evaluated.

        format: by default the one that the file's name shows, or else janus: lines of frame number and model
        key: the utterance or recording in an MLF or CTM file that has several
        tier: a TextGrid's tier
        spare: labels of up to so many frames past the last are left out: a longer window gives fewer frames
        feature: the feature whose frames are labelled; by default that of the distributions' codebooks
        partial: 1 accepts labels that stop far short of the last frame, as {partialLabels 1} in the record does
        """
        self.load_failed = True
        feature_set = distrib_set.codebook_set.feature_set
        frames = feature_set[feature or distrib_set.mixtures.feature]
        with blaming_utterance():
            labelled, models = read_frame_labels(
                file,
                distrib_set.positions,
                len(frames.frames) + check_index(spare, SPARE_FRAMES + 1, "spare frame"),
                start=frames.start,
                shift=frames.shift / 1000,
                sampling_rate=1000 * (frames.audio_rates or (frames.sampling_rate,))[0],
                format=format,
                key=key,
                tier=tier,
                excerpt=frames.excerpt,
                partial=partial or str(feature_set.record.get(PARTIAL_KEY)) == "1",
            )
        if spare:
            labelled, models = labelled[labelled < len(frames)], models[labelled < len(frames)]
        self.start_frames(0, len(frames), whole=True)
        self.fill(labelled, {"senone": models})
        self.model_names, self.utterance = distrib_set.names, feature_set.utterance
        self._timing = frames.start, frames.shift / 1000

    @command
    def viterbi(
        self,
        hmm: HMM,
        *,
        eval: AnyRecord | None = None,
        from_: int = 0,
        to: int = -1,
        beam: float = BEAM,
        top_n: int = 0,
    ) -> float:
        """Find the best state for each frame, and return the cost. After an error the path is empty.

        eval: the utterance's record; without it the current features are aligned
        to: the last frame, which is included; -1 is the utterance's last
        beam: drop states that cost this much more than the frame's best; if that loses the way, it is widened
        top_n: keep at most so many states in a frame; 0 is no limit
        """
        return self._search(hmm, eval, from_, to, beam, top_n, 0)

    @command
    def fwd_bwd(
        self,
        hmm: HMM,
        *,
        eval: AnyRecord | None = None,
        from_: int = 0,
        to: int = -1,
        beam: float = BEAM,
        top_n: int = 0,
        width: int = WIDTH,
    ) -> float:
        """Weight every state in each frame by its probability, and return the cost of all paths together.

        The other flags are as for viterbi.

        width: keep at most so many items in a frame
        """
        if width < 1:
            raise JanusError(f"-width must be at least 1, not {width}")
        return self._search(hmm, eval, from_, to, beam, top_n, width)

    @command
    def flat_start(self, hmm: HMM, *, eval: AnyRecord | None = None) -> None:
        """Divide the frames evenly among the transcript's states. It needs no trained models."""
        self._align(hmm, eval, 0, -1, lambda graph, _, first, count: spread_evenly(graph, count))

    @classmethod
    def of(cls, graph: StateGraph, aligned: Aligned, utterance: Utterance) -> Self:
        """The path of what `align` found for a whole utterance."""
        path = cls()
        path._take(graph, aligned, 0, len(utterance.frames), True)
        path.utterance, path._timing = utterance.name, (utterance.start, utterance.shift)
        return path

    @command
    def bsave(self, file: FilePath) -> None:
        """Save an alignment as binary labels."""
        LABELS_FORMAT.save(file, *self.packed())

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        graph, states = self.states()
        rows, table = self.used_rows(), self.table
        facts = {"utterance": self.utterance, "first": self.first_frame, "count": self.frame_count, "whole": self.whole}
        facts |= {"score": self._score, "timing": self._timing}
        gammas = table["gamma"][rows]
        if len(states) == self.frame_count and not self.unlabelled_n and not np.count_nonzero(gammas != 1):
            labels = Labels(facts, None, states, None)
        else:
            labels = Labels(facts, table["frame"][rows], states, gammas)
        return pack_labels(labels, graph)

    @command
    def bload(self, file: FilePath, *, hmm: HMM) -> float:
        """Load binary labels, and return the score that they were saved with.

        hmm: made from the same transcript and pronunciations; its trees may be other ones. If they are of another
            width, forward-backward labels give each phone its likeliest context
        """
        return self.unpack(file, lambda: LABELS_FORMAT.load(file), hmm.graph)

    def unpack(self, origin: FilePath, fetch: Callable[[], tuple[dict[str, Any], Arrays]], graph: StateGraph) -> float:
        self.load_failed = True
        with blaming_utterance():
            facts, frames, states, gammas = unpack_labels(origin, *fetch(), graph)
        aligned = Aligned(facts["score"], 0.0, frames, states, {} if gammas is None else {"gamma": gammas})
        self._take(graph, aligned, facts["first"], facts["count"], facts["whole"])
        self.utterance, self._timing = facts["utterance"], tuple(facts["timing"])
        return self._score

    @command
    def map(self, hmm: HMM, *, senone_set: SenoneSet | None = None, stream: int = 0, codebook_x: bool = False) -> None:
        """Replace each senone index by that of its distribution in one stream.

        senone_set: the HMM's senone set; it is checked that it is
        codebook_x: give the codebook's index instead
        """
        graph, states = self.states(hmm)
        if senone_set is not None and senone_set is not graph.senone_set:
            raise JanusError(
                f"the path's senones are not those of {senone_set.title}; load it with an HMM over that set"
            )
        senone_set = graph.senone_set
        indices = senone_set.distributions(stream, senone_set.renumbered(graph.senones, graph.model_names))
        distrib_set = senone_set.stream[stream].distrib_set
        self.model_names = distrib_set.names
        if codebook_x:
            indices, self.model_names = distrib_set.mixtures.codebook_of[indices], distrib_set.codebook_set.names
        self.table["senone"][self.used_rows()] = indices[states]
        self.needs_map, self.senones_replaced = False, codebook_x or len(senone_set.stream) > 1

    @command
    def words(self, hmm: HMM | None = None) -> list[tuple[str, int, int]]:
        """Return {word firstFrame lastFrame} for each word as it was spoken, optional ones and variants included."""
        return [segment[:3] for segment in self.segments("word", hmm)]

    @command
    def phones(self, hmm: HMM | None = None) -> list[tuple[str, int, int]]:
        """Return {phone firstFrame lastFrame} for each phone."""
        return [segment[:3] for segment in self.segments("phone", hmm)]

    def segments(self, level: Literal["word", "phone", "model"], hmm: HMM | None = None) -> list[Segment]:
        """Runs of frames whose heaviest item has the same word, phone or model."""
        rows = np.arange(len(self.table))[self.used_rows()]
        if not len(rows):
            return []
        order = np.lexsort((-self.table["gamma"][rows], self.table["frame"][rows]))
        frames, heaviest = np.unique(self.table["frame"][rows[order]], return_index=True)
        describe, keys = self._naming(level, hmm)
        keys = keys[order[heaviest]]
        firsts = np.flatnonzero((np.diff(keys, prepend=-1) != 0) | (np.diff(frames, prepend=-2) != 1))
        lasts = np.append(firsts[1:], len(frames)) - 1
        start, shift = self._timing
        segments = []
        for key, (first, last) in zip(
            keys[firsts].tolist(), (frames[[firsts, lasts]].T + self.first_frame).tolist(), strict=True
        ):
            name, optional = describe(key)
            segments.append(
                Segment(
                    name, first, last, round(start + first * shift, 7), round(start + (last + 1) * shift, 7), optional
                )
            )
        return segments

    def alignment(self) -> Alignment:
        """The words and phones, in seconds of the recording."""
        self.states()
        words = [word._replace(name=base_spelling(word.name)) for word in self.segments("word")]
        return Alignment(self.utterance, words, self.segments("phone"), self._score)

    @command("writeTextGrid")
    def write_textgrid(self, file: FilePath) -> None:
        """Write the words and phones as a Praat TextGrid, in the recording's own time."""
        self.alignment().write_textgrid(file)

    @command("writeCTM")
    def write_ctm(self, file: FilePath, *, level: Level = "word", id: str | None = None) -> None:
        """Write the words or the phones as CTM, in the recording's own time.

        id: the first field of each line; by default the record's utt
        """
        alignment = self.alignment()
        alignment.utterance = id or alignment.utterance
        alignment.write_ctm(file, level)

    @command
    def show(self, feature_set: FeatureSet, feature: str, *, file: FilePath | None = None) -> None:
        """Draw the path over a feature, in a window or to a picture."""
        self.frames_of(feature_set, feature)
        models = [segment[:3] for segment in self.segments("model")]
        if not models:
            raise JanusError("the path has no items; align the utterance or read its labels first")
        tiers = {"word": self.words(), "phone": self.phones()} if self.graph else {}
        show_tiers(feature_set.track(feature), tiers | {"model": models}, file)

    def puts(self) -> list[Any]:
        """Return the name, useN, first and last frame and score, then {logscale beam best itemN item ...} a frame."""
        listed: list[Any] = [self.name, 1, self.first_frame, self.last_frame, f"{self._score:+e}"]
        for item_list in self.item_list:
            best = min((item.alpha for item in item_list.item), default=0.0)
            listed.append([*(f"{number:+e}" for number in (0, self._beam, best)), item_list.item_n, *item_list.puts()])
        return listed

    def summary(self) -> str:
        return f"{self.frame_count} frames" + (f" of {self.utterance}" if self.utterance else "")

    def _search(
        self, hmm: HMM, record: AnyRecord | None, first: int, last: int, beam: float, top_n: int, width: int
    ) -> float:
        def search(graph: StateGraph, utterance: Utterance, first: int, count: int) -> Aligned:
            scorer = Excerpt(graph.senone_set.scorer(utterance), first, count)
            return align(graph, scorer, beam=beam, top_n=top_n, width=width)

        self._align(hmm, record, first, last, search)
        return self._score

    def _align(
        self,
        hmm: HMM,
        record: AnyRecord | None,
        first: int,
        last: int,
        find: Callable[[StateGraph, Utterance, int, int], Aligned],
    ) -> None:
        try:
            utterance = hmm.amodel_set.senone_set.current(record)
            frame_n = len(utterance.frames)
            try:
                graph, stop = hmm.graph, frame_n if last == -1 else last + 1
                if not 0 <= first < stop <= frame_n:
                    raise UtteranceError(f"frames {first} to {stop - 1} are not a range within its {frame_n}")
                aligned = find(graph, utterance, first, stop - first)
            except JanusError as error:
                error.args = (f"cannot align {utterance.name or 'the utterance'}: {error}",)
                raise
        except BaseException:
            self.reset()
            raise
        self._take(graph, aligned, first, stop - first, stop - first == frame_n)
        self.utterance, self._timing = utterance.name, (utterance.start, utterance.shift)

    def _take(self, graph: StateGraph, aligned: Aligned, first: int, count: int, whole: bool) -> None:
        self.start_frames(first, count, whole=whole)
        self.fill(aligned.frames, graph.columns(aligned.states) | aligned.columns)
        self.graph, self.model_names, self._score, self._beam = graph, graph.model_names, aligned.score, aligned.beam
        self.needs_map = len(graph.senone_set.stream) > 1

    def states(self, hmm: HMM | None = None) -> tuple[StateGraph, NDArray[np.int32]]:
        """The graph, and the state of each item."""
        if not self.frame_count:
            raise JanusError("the path is empty; align the utterance or load its labels first")
        states = self.table["state"][self.used_rows()]
        graph = self.graph or (hmm.graph if hmm else None)
        if graph is None or not len(states) or states.min(initial=0) < 0:
            raise JanusError("the path has no HMM states: it does not come from viterbi, fwdBwd, flatStart or bload")
        if hmm and hmm.graph.phone_graph.transcript != graph.phone_graph.transcript:
            raise JanusError(f"{hmm.name or 'the HMM'} has been made for another transcript than the path's")
        check_index(int(states.max(initial=0)), len(graph.senones), "state")
        return graph, states

    def _naming(self, level: str, hmm: HMM | None) -> tuple[Callable[[int], tuple[str, bool]], NDArray[Any]]:
        """A key for each item, and what gives a key's name and whether it is optional."""
        if level == "model":
            names = self.model_names
            return lambda key: (names[key] if 0 <= key < len(names) else str(key), False), self.table["senone"][
                self.used_rows()
            ]
        graph, states = self.states(hmm)
        layout = graph.phone_graph
        if level == "word":
            return lambda key: (layout.words[key].name, not layout.words[key].slot % 2), graph.word_of_state[states]
        return lambda key: (
            layout.phones[key].name,
            not layout.words[layout.word_of[key]].slot % 2,
        ), graph.phone_of_state[states]

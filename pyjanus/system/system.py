"""A trained system: front end, dictionary and models, saved as one folder and ready to align recordings."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from pyjanus.adaptation.adapter import Adapter
from pyjanus.alignment.graph import build_graph
from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.path import Path
from pyjanus.alignment.search import align
from pyjanus.alignment.timed import Alignment
from pyjanus.decoder.language_model import Lm
from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.lists import split_blanks
from pyjanus.lexicon.dictionary import SILENCES
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.system.folder import Parts, load_system, save_system
from pyjanus.system.recordings import Gaps, fit_for_alignment
from pyjanus.system.transcripts import fit_words, lexicon_for
from pyjanus.system.words import PackedLexicon, PackedLm

_objects_in_use = threading.RLock()
"""Threads take turns at the dictionary and the FeatureSet. The search itself works on values."""


class System(JanusObject):
    """Everything that an HMM stands on. It shares those objects rather than copying them."""

    parts = ["hmm", "lm", "adapter"]
    opt_word = Option("SIL", "the word that may come between the others; at first that of the HMM's last make")
    audio_key = Option("ADCFILE", "the key under which the feature description expects the audio file")

    adapter: Adapter | None = None
    _lm: Lm | PackedLm | None = None
    _lexicon: PackedLexicon | None = None

    def __init__(self, source: HMM | FilePath, *, trust: bool = False) -> None:
        """
        source: an HMM, or a folder that save wrote
        trust: 1 lets the saved feature description do all that a script can, such as run programs
        """
        if isinstance(source, HMM):
            self.hmm = source
            # SIL rather than $, as the tutorial has it. SILENCE can be an ordinary word too.
            usual = [word for word in (*SILENCES[1:], "$") if word in source.dict and source.dict[word].item_n == 1]
            self.opt_word = [*source.optional_words, *usual, ""][0]
        else:
            self.hmm, settings, parts = load_system(source, trust)
            self._lm = PackedLm(*parts["langmod"]) if "langmod" in parts else None
            self._lexicon = PackedLexicon(*parts["lexicon"]) if "lexicon" in parts else None
            if "adapter" in parts:
                self.adapter = Adapter.unpacked(self.hmm.amodel_set.senone_set, *parts["adapter"])
            self.opt_word, self.audio_key = settings["optWord"], settings["audioKey"]

    @classmethod
    def load(cls, folder: FilePath, description: Callable[..., Any] | None = None, *, trust: bool = False) -> Self:
        """Load a folder. A description that was a Python function is not saved, and must be given again."""
        system = cls(folder, trust=trust)
        if description is not None:
            system.hmm.amodel_set.senone_set.feature_set.set_desc(description)
        return system

    @property
    def lm(self) -> Lm:
        """The language model, with its vocabulary, weight and penalty."""
        with _objects_in_use:
            if isinstance(self._lm, PackedLm):
                self._lm = self._lm.unpack(self.hmm)
        if self._lm is None:
            raise JanusError(
                "the system has no language model; give an ARPA file as -langmod, or save the system after setLm"
            )
        return self._lm

    @command
    def set_lm(self, lm: Lm) -> None:
        """Set the language model to transcribe with. It is saved with its vocabulary, weight and penalty."""
        if lm.vocab.dictionary is not self.hmm.dict:
            raise JanusError(f"the language model's vocabulary was not made with the system's {self.hmm.dict.title}")
        self._lm = lm

    @command
    def set_adapter(self, adapter: Adapter | None) -> None:
        """Set what adapts the system to a speaker, or with {} remove it. It is saved too."""
        if adapter is not None and adapter.senone_set is not self.hmm.amodel_set.senone_set:
            raise JanusError("the Adapter was made for other senones than the system's")
        self.adapter = adapter

    @command
    def set_lexicon(self, file: FilePath) -> None:
        """Read pronunciations for the words that the dictionary lacks, such as all of CMUdict. They are saved too."""
        self._lexicon = PackedLexicon.of(lexicon_for(self.hmm.dict, file))

    @command
    def save(self, folder: FilePath) -> None:
        """Save the system. A kill leaves the folder with the old system or the new one."""
        lm = PackedLm.of(self._lm) if isinstance(self._lm, Lm) else self._lm
        parts: Parts = {name: part for name, part in (("langmod", lm), ("lexicon", self._lexicon)) if part}
        if self.adapter is not None:
            parts["adapter"] = self.adapter.packed()
        save_system(folder, self.hmm, {"optWord": self.opt_word, "audioKey": self.audio_key}, parts)

    def align(
        self,
        audio: FilePath,
        text: str | Sequence[str],
        record: Mapping[str, Any] | None = None,
        *,
        lexicon: FilePath | None = None,
    ) -> Alignment:
        """Find when each word and phone of the text is spoken. Letter case and punctuation do not matter.

        `record` has further keys for the description; the audio then goes to it as it is. Words that the dictionary
        lacks are added to it from `lexicon`, a file such as CMUdict.
        """
        senone_set = self.hmm.amodel_set.senone_set
        feature_set = senone_set.feature_set
        name = os.path.splitext(os.path.basename(audio))[0]
        with ExitStack() as stack:
            file, gaps = os.fspath(audio), Gaps()
            if record is None:
                mix = "-chX" not in getattr(feature_set.description, "text", "")
                fitted = fit_for_alignment(audio, feature_set.sampling_rate, feature_set.frame_shift, mix=mix)
                file, gaps = stack.enter_context(fitted)
            with _objects_in_use:
                words = fit_words(split_blanks(text) if isinstance(text, str) else text, self.hmm.dict, lexicon)
                graph = build_graph(self.hmm.dict, self.hmm.amodel_set, words, [self.opt_word] if self.opt_word else [])
                feature_set.eval({"utt": name, self.audio_key: file, **(record or {})}, access=False)
                utterance = senone_set.current()
                senone_set.distributions(0, graph.senones)  # fills a table that scoring only reads
        try:
            found = Path.of(graph, align(graph, senone_set.scorer(utterance)), utterance).alignment()
        except JanusError as error:
            error.args = (f"cannot align {utterance.name}: {error}",)
            raise
        return replace(found, words=[*map(gaps.restore, found.words)], phones=[*map(gaps.restore, found.phones)])

    @command("align")
    def align_to_files(
        self,
        audio: FilePath,
        text: Sequence[str],
        *,
        text_grid: FilePath | None = None,
        ctm: FilePath | None = None,
        lexicon: FilePath | None = None,
    ) -> list[tuple[str, float, float]]:
        """Align a recording with its text, and return {word start end} for each word, in seconds.

        text_grid: also write the words and phones to this file
        ctm: also write the words to this file
        lexicon: a file such as CMUdict, from which words that the dictionary lacks are added to it
        """
        alignment = self.align(audio, text, lexicon=lexicon)
        if text_grid is not None:
            alignment.write_textgrid(text_grid)
        if ctm is not None:
            alignment.write_ctm(ctm)
        return [(word.name, word.start, word.end) for word in alignment.words if not word.optional]

    def summary(self) -> str:
        return f"{len(self.hmm.dict)} words, {len(self.hmm.amodel_set.senone_set)} senones"

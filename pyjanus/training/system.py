"""A trained system: front end, dictionary and models, saved as one folder and ready to align recordings."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.path import Path
from pyjanus.alignment.timed import Alignment
from pyjanus.objects.base import JanusObject
from pyjanus.objects.lists import split_blanks
from pyjanus.objects.marks import FilePath, Option, command
from pyjanus.training.system_files import load_system, own_interpreter, save_system

PUNCTUATION = '.,;:!?"()“”'


class System(JanusObject):
    """Everything that an HMM stands on. It shares those objects rather than copying them."""

    parts = ["hmm"]
    opt_word = Option("SIL", "the word that may come before, between and after the others")
    audio_key = Option("ADCFILE", "the key under which the feature description expects the audio file")

    def __init__(self, source: HMM | FilePath) -> None:
        """source: an HMM, or a folder that save wrote"""
        if isinstance(source, HMM):
            self.hmm = source
            self.opt_word = next((word for word in ("SIL", "$") if word in source.dict), "")
        else:
            self.hmm, settings = load_system(source)
            self.opt_word, self.audio_key = settings["optWord"], settings["audioKey"]

    @classmethod
    def load(cls, folder: FilePath, description: Callable[..., Any] | None = None) -> Self:
        """Load a folder. A description that was a Python function is not saved, and must be given again."""
        system = cls(folder)
        if description is not None:
            system.hmm.amodel_set.senone_set.feature_set.set_desc(description)
        return system

    @command
    def save(self, folder: FilePath) -> None:
        """Save the system. A kill leaves the folder with the old system or the new one."""
        save_system(folder, self.hmm, {"optWord": self.opt_word, "audioKey": self.audio_key})

    def align(self, audio: FilePath, text: str | Sequence[str], record: Mapping[str, Any] | None = None) -> Alignment:
        """Find when each word and phone of the text is spoken. `record` has further keys for the description.

        A word that the dictionary lacks is looked up again without punctuation, and in upper and lower case.
        """
        words = [self._spelt(word) for word in (split_blanks(text) if isinstance(text, str) else text)]
        self.hmm.make([word for word in words if word], opt_word=[self.opt_word] if self.opt_word else [])
        feature_set = self.hmm.amodel_set.senone_set.feature_set
        name = os.path.splitext(os.path.basename(audio))[0]
        scope: AbstractContextManager[Any] = own_interpreter(feature_set) or nullcontext()
        with scope:
            feature_set.eval({"utt": name, self.audio_key: os.fspath(audio), **(record or {})}, access=False)
        path = Path()
        path.viterbi(self.hmm)
        return path.alignment()

    @command("align")
    def align_to_files(
        self, audio: FilePath, text: Sequence[str], *, text_grid: FilePath | None = None, ctm: FilePath | None = None
    ) -> list[tuple[str, float, float]]:
        """Align a recording with its text, and return {word start end} for each word, in seconds.

        text_grid: also write the words and phones to this file
        ctm: also write the words to this file
        """
        alignment = self.align(audio, text)
        if text_grid is not None:
            alignment.write_textgrid(text_grid)
        if ctm is not None:
            alignment.write_ctm(ctm)
        return [(word.name, word.start, word.end) for word in alignment.words if not word.optional]

    def summary(self) -> str:
        return f"{len(self.hmm.dict)} words, {len(self.hmm.amodel_set.senone_set)} senones"

    def _spelt(self, word: str) -> str:
        bare = word.strip(PUNCTUATION)
        return next((each for each in (word, bare, bare.upper(), bare.lower()) if each in self.hmm.dict), bare)

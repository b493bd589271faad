"""A trained system: front end, words and models, saved as one folder and ready to align and transcribe."""

import copy
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from pyjanus.adaptation.adapter import Adapter
from pyjanus.alignment.hmm import HMM
from pyjanus.alignment.timed import Alignment
from pyjanus.decoder.language_model import Lm
from pyjanus.decoder.recogniser import Recogniser
from pyjanus.decoder.search import Search
from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.lists import split_blanks
from pyjanus.files.watch import stamp
from pyjanus.lexicon.dictionary import SILENCES
from pyjanus.lexicon.spelling import Lexicon
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.objects.sets import edit_count
from pyjanus.system.aligner import Aligner
from pyjanus.system.folder import Parts, load_system, save_system
from pyjanus.system.recordings import FrontEnd, Recording
from pyjanus.system.transcriber import Transcriber, read_lm
from pyjanus.system.transcripts import Pronouncer, read_further_words
from pyjanus.system.words import PackedLexicon, PackedLm

_preparing = threading.RLock()
"""Threads take turns at making what they then share."""

Made = TypeVar("Made")


class System(JanusObject):
    """Everything that an HMM stands on. It shares those objects rather than copying them."""

    parts = ["hmm", "lm", "adapter"]
    caches = ["_made"]
    opt_word = Option("SIL", "the word that may come between the others; at first that of the HMM's last make")
    audio_key = Option("ADCFILE", "the key under which the feature description expects the audio file")

    adapter: Adapter | None = None
    _lm: Lm | PackedLm | None = None
    _lexicon: PackedLexicon | None = None
    _made: dict[str, tuple[object, Any]] | None = None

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
        with _preparing:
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
        self._lexicon, self._made = read_further_words(file, self.hmm.dict, Lexicon.of(self.hmm.dict)), None

    @command
    def save(self, folder: FilePath) -> None:
        """Save the system. A kill leaves the folder with the old system or the new one.

        The description is tried in a clean interpreter first, and refused if it needs other objects or procs.
        """
        lm = PackedLm.of(self._lm) if isinstance(self._lm, Lm) else self._lm
        parts: Parts = {name: part for name, part in (("langmod", lm), ("lexicon", self._lexicon)) if part}
        if self.adapter is not None:
            parts["adapter"] = self.adapter.packed()
        save_system(folder, self.hmm, {"optWord": self.opt_word, "audioKey": self.audio_key}, parts)

    def align(
        self,
        audio: FilePath | ArrayLike,
        text: str | Sequence[str],
        record: Mapping[str, Any] | None = None,
        *,
        lexicon: FilePath | None = None,
        rate: float | None = None,
        exact: bool = False,
    ) -> Alignment:
        """Find when each word and phone of the text is spoken. Letter case and punctuation do not matter.

        audio: a file, or samples: int16 or floats from -1 to 1, with a column for each channel if there are several
        record: further keys for the description
        lexicon: a file such as CMUdict, for words that the system lacks; any others are aligned as unknown speech
        rate: of samples, in Hz; by default the models'
        exact: the text has just what is spoken, so no word is left out, however badly the models fit it
        """
        if isinstance(text, os.PathLike):
            raise JanusError(f"the text is the words themselves, not a file; read {os.fspath(text)} first")
        tokens = tuple(split_blanks(text) if isinstance(text, str) else text)
        return self.aligner(lexicon, exact).one(replace(self._recording(audio, rate, record), tokens=tokens))

    def transcribe(
        self,
        audio: FilePath | ArrayLike,
        record: Mapping[str, Any] | None = None,
        *,
        langmod: FilePath | None = None,
        lexicon: FilePath | None = None,
        nbest: int = 1,
        rate: float | None = None,
    ) -> Alignment:
        """Recognise a recording of any length. The other arguments are as for `align`.

        langmod: an ARPA file in place of the system's language model; its words become the vocabulary
        nbest: the most texts to give in `.alternatives`
        """
        return self.transcriber(langmod, lexicon, nbest).one(self._recording(audio, rate, record))

    def aligner(self, lexicon: FilePath | None = None, exact: bool = False) -> Aligner:
        return Aligner(self._front_end, self.adapter, self._pronouncer(lexicon), exact)

    def transcriber(
        self,
        langmod: FilePath | None = None,
        lexicon: FilePath | None = None,
        nbest: int = 1,
        weight: float | None = None,
        penalty: float | None = None,
    ) -> Transcriber:
        if lexicon is not None and langmod is None:
            raise JanusError("-lexicon needs -langmod: only the words of a language model can be recognised")
        pronouncer = self._pronouncer(lexicon)
        if langmod is None:
            lm = self.lm
        else:
            lm = self._kept("lm", (pronouncer, _version(langmod)), lambda: read_lm(langmod, pronouncer))
        # A Search of its own leaves the weights of other threads alone, and shares only the compiled network.
        search, own = Search(lm.vocab, copy.copy(lm)), self._lm or lm
        search.recogniser = self._kept("recogniser", lm, lambda: Recogniser(self.hmm.amodel_set, lm))
        search.lm.weight = own.weight if weight is None else weight
        search.lm.penalty = own.penalty if penalty is None else penalty
        search.suit_beams()
        return Transcriber(self._front_end, self.adapter, search, pronouncer.background, nbest)

    @command("align")
    def align_to_files(
        self,
        audio: FilePath,
        text: Sequence[str],
        *,
        text_grid: FilePath | None = None,
        ctm: FilePath | None = None,
        lexicon: FilePath | None = None,
        exact: bool = False,
    ) -> list[tuple[str, float, float]]:
        """Align a recording with its text, and return {word start end} for each word, in seconds.

        text_grid: also write the words and phones to this file
        ctm: also write the words to this file
        lexicon: a file such as CMUdict, for words that the system lacks
        exact: 1 says that the text has just what is spoken, so no word is left out
        """
        alignment = self.align(audio, text, lexicon=lexicon, exact=exact)
        if text_grid is not None:
            alignment.write_textgrid(text_grid)
        if ctm is not None:
            alignment.write_ctm(ctm)
        return [(word.name, word.start, word.end) for word in alignment.spoken]

    @command("transcribe")
    def transcribe_words(self, audio: FilePath, *, langmod: FilePath | None = None) -> list[tuple[Any, ...]]:
        """Recognise a recording, and return {word start end confidence} for each word.

        langmod: an ARPA file in place of the system's language model
        """
        return [(w.name, w.start, w.end, w.confidence) for w in self.transcribe(audio, langmod=langmod).spoken]

    def summary(self) -> str:
        return f"{len(self.hmm.dict)} words, {len(self.hmm.amodel_set.senone_set)} senones"

    def __getstate__(self) -> Any:
        # Unpacked first, so that a parallel loop's body does not change the system by using its language model.
        return vars(self) | {"_lm": self._lm and self.lm, "_made": None}

    @property
    def _front_end(self) -> FrontEnd:
        return FrontEnd(self.hmm.amodel_set.senone_set, self.audio_key)

    def _recording(self, audio: FilePath | ArrayLike, rate: float | None, record: Any) -> Recording:
        if isinstance(record, int | float):
            raise JanusError(f"give the sampling rate by name, as rate={record}")
        if isinstance(audio, str | os.PathLike):
            if rate is not None:
                raise JanusError("rate is for samples; a file's header gives its own")
            return Recording(os.path.splitext(os.path.basename(audio))[0], os.fspath(audio), record=record or {})
        usual = 1000 * self.hmm.amodel_set.senone_set.feature_set.sampling_rate
        return replace(Recording.of_samples(audio, usual if rate is None else rate), record=record or {})

    def _pronouncer(self, further: FilePath | None) -> Pronouncer:
        def make() -> Pronouncer:
            lexicons = [self._lexicon] if self._lexicon else []
            own = Pronouncer(self.hmm, self.opt_word, lexicons)
            if further is None:
                return own
            added = read_further_words(further, self.hmm.dict, own.lexicon)
            return Pronouncer(self.hmm, self.opt_word, [*lexicons, added])

        edits = edit_count([self.hmm.dict.revision, *self.hmm.amodel_set.revisions])
        return self._kept("pronouncer", (edits, self.opt_word, further and _version(further)), make)

    def _kept(self, name: str, key: object, make: Callable[[], Made]) -> Made:
        """What was last made under this name, if it was for the same key."""
        with _preparing:
            made = self._made = self._made or {}
            if name not in made or made[name][0] != key:
                made[name] = key, make()
            return made[name][1]


def _version(file: FilePath) -> object:
    return os.path.abspath(file), stamp(os.fspath(file))

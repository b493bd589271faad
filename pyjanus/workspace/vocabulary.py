"""The words that the decoder may recognise, and the language model or text that they come from."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pyjanus.errors import JanusError, log, some_names
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_lines
from pyjanus.language.arpa import read_arpa, write_arpa
from pyjanus.language.ngrams import END, START
from pyjanus.lexicon.dictionary import Dictionary, base_spelling
from pyjanus.lexicon.spelling import UNKNOWN_WORD, Lexicon
from pyjanus.system.transcripts import add_words, lexicon_for
from pyjanus.system.words import respell
from pyjanus.workspace.layout import write_word_list

_MARKS = (START, END, UNKNOWN_WORD)


def vocabulary_of(words: Iterable[str], lexicon: Lexicon) -> list[str]:
    return sorted(filter(lexicon.is_speech, set(map(base_spelling, words))))


def import_language_model(file: FilePath, lexicon: Lexicon, prepare: Path) -> tuple[list[str], list[str]]:
    """Write prepare/langmod in the lexicon's spellings. Return its vocabulary, and the words that the lexicon lacks."""
    model = read_arpa(file)
    unknown = respell(model, lexicon)
    write_arpa(prepare / "langmod", model)
    return _checked(vocabulary_of(model.words, lexicon), unknown, file), unknown


def import_text(file: FilePath, lexicon: Lexicon, prepare: Path) -> tuple[list[str], list[str]]:
    """Write prepare/lmtext in the lexicon's words. Return its vocabulary, and the words that the lexicon lacks."""
    known: set[str] = set()
    unknown: dict[str, None] = {}

    def sentences() -> Iterator[str]:
        for _, line in read_lines(file, comments=()):
            fitted = lexicon.fit(line.split())
            unknown.update((word.word, None) for word in fitted if not word.is_known)
            words = [base_spelling(word.entry) for word in fitted]
            words = [word for word in words if word == UNKNOWN_WORD or word in known or lexicon.is_speech(word)]
            known.update(words)
            if words:
                yield " ".join(words)

    write_lines(prepare / "lmtext", sentences())
    return _checked(vocabulary_of(known, lexicon), list(unknown), file), list(unknown)


def write_vocabulary(
    file: FilePath,
    dictionary: Dictionary,
    *,
    langmod: FilePath | None = None,
    text: FilePath | None = None,
    lexicon: FilePath | None = None,
) -> None:
    """Write a vocabulary of the words of a language model or a text. Those with no pronunciation are left out.

    langmod: an ARPA file
    text: or a file of sentences
    lexicon: words that the dictionary lacks are added to it from this file
    """
    if (langmod is None) == (text is None):
        raise JanusError("give either -langmod or -text")
    if langmod is not None:
        words = set(read_arpa(langmod).words)
    else:
        words = {word for _, line in read_lines(text or "", comments=()) for word in line.split()}
    known = lexicon_for(dictionary, lexicon)
    unknown = sorted(word for word in words if base_spelling(word) not in known and word.lower() not in _MARKS)
    vocabulary = _checked(vocabulary_of(words, known), unknown, langmod or text or "")
    add_words(dictionary, known, vocabulary)
    write_word_list(file, vocabulary)


def _checked(vocabulary: list[str], unknown: list[str], file: FilePath) -> list[str]:
    if not vocabulary:
        raise JanusError(f"{file}: the lexicon has none of its words: {some_names(unknown)}")
    if unknown:
        log.warning(
            f"{file}: {len(unknown)} words cannot be recognised, as the lexicon lacks them: {some_names(unknown)}"
        )
    return vocabulary

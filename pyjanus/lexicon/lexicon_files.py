"""Lexicon files: CMUdict, Kaldi's, HTK's, the Montreal Forced Aligner's and Janus dictionaries.

A line alone often allows two readings: 1 is a probability or a SAMPA phone, # a comment or a boundary. So the whole
file is split into fields first, and what its other lines use as phones decides.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from pyjanus.errors import JanusError, log, quoted, some_names
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.lists import quote, split_list
from pyjanus.files.text import read_lines
from pyjanus.lexicon.dictionary import base_spelling
from pyjanus.lexicon.spelling import (
    EVENT,
    PAD,
    SCHWA,
    SILENCE,
    SILENT_LABELS,
    SILENT_WORDS,
    UNKNOWN_PHONE,
    Lexicon,
    Pronunciation,
    phone_name,
    spoken_name,
)
from pyjanus.objects.sets import collector_paused

_TONE = re.compile(r"[^\W\d][3-9]\Z")
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_OUTPUT_SYMBOL = re.compile(r"\[[^\]]*\]\s+(?=[^#])")
_ENCLOSED = re.compile(r"/([^/]+)/|\[([^\[\]]+\s[^\[\]]+)\]")
_REMARK = re.compile(r"(?<=\s)(?:#(?!\d+\Z)|;|//)")
_BOUNDARY = re.compile(r"[-.\u02c8\u02cc]|#\d*")
"""Between syllables or words, IPA's stress marks, and Kaldi's disambiguation symbols."""
_PROSE = re.compile(r"[^\W\d_]{3}")
_LONG_WORD = re.compile(r"[A-Za-z]{4,}")
_NO_PHONE = re.compile(r"\d+\.\d+|/.+|.+[/,]|.*[\u200b\u2060\ufeff].*")
_SEPARATORS = frozenset(["|", ":", "=", ",", "->", "=>"])
_COMMENT_SIGN = re.compile(r"[#;]|(?:##|;;).*")
"""Such a word starts a comment unless phones follow it. CMUdict starts other words with # and ; too."""
_PLAIN_LINE = re.compile(r"[^\s#;{]\S*+\s[^\t#;/\[{}]*+")


@dataclass(slots=True)
class _Line:
    number: int
    word: str
    fields: list[str]
    remark: Sequence[str] = ()
    """What follows a # or the like."""
    phrase: Sequence[str] = ()
    """The word's parts after the first, where blanks come before the line's first tab."""
    may_be_comment: bool = False


@collector_paused()
def read_lexicon(file: FilePath, *, keep_stress: bool = False) -> Lexicon:
    """Phones lose the stress digits 0, 1 and 2, unless `keep_stress` is set or higher digits show them to be tones."""
    numbered = read_lines(file, comments=())
    texts = [(number, text) for number, line in numbered for text in map(str.strip, line.splitlines()) if text]
    braces_are_phones = any(_has_bare_brace(text) for _, text in texts if "{" in text or "}" in text)
    lines = []
    for number, text in texts:
        try:
            lines.append(_split(number, text, braces_are_phones))
        except JanusError as error:
            raise JanusError(f"{file}:{number}: {error}") from None
    entries = [line for line in lines if not line.may_be_comment]
    _drop_weights(entries)
    symbols = _symbols(entries)
    lines = [line for line in lines if not line.may_be_comment or (line.fields and symbols.issuperset(line.fields))]
    is_tabbed = all("\t" in text for _, text in texts if text[0] not in "#;")
    for line in lines:
        if line.phrase and not is_tabbed and not symbols.isdisjoint(line.phrase):
            raise JanusError(
                f"{file}:{line.number}: cannot tell whether {quoted(' '.join(line.phrase))} is part of the word or"
                " phones; put a tab after the word, and only there"
            )
        if line.remark:
            line.fields += _remark_phones(line, symbols, file)
    lines = _with_phones(lines, file)
    _check_split(lines, file)
    _check_phones(lines, file)
    return _lexicon(lines, keep_stress, file)


def write_lexicon(file: FilePath, entries: Iterable[tuple[str, Pronunciation]]) -> None:
    """In the format of a Dictionary, which `read_lexicon` also reads."""
    written = cache(quote)

    def line(name: str, phones: Pronunciation) -> str:
        word, text = quote(name), " ".join(map(written, phones))
        word = f"{{{word}}}" if word[0] in "#;" else word
        return f"{word:<19} {quote(text)}" if "\\" in text else f"{word:<19} {{{text}}}"

    write_lines(file, (line(name, phones) for name, phones in entries))


def _symbols(lines: Iterable[_Line]) -> set[str]:
    return set(chain.from_iterable(line.fields for line in lines))


def _has_bare_brace(text: str) -> bool:
    """SAMPA has the phones { and }."""
    fields = text.split()[1:]
    return text[0] not in "#;" and ("{" in fields or "}" in fields) and not (fields[0][0] == "{" and text[-1] == "}")


def _split(number: int, text: str, braces_are_phones: bool) -> _Line:
    word, *fields = text.split()
    if _PLAIN_LINE.fullmatch(text):
        return _Line(number, word, fields)
    if _COMMENT_SIGN.fullmatch(word):
        return _Line(number, word, fields, may_be_comment=True)
    is_braced = word[0] == "{" and word[-1] == "}" and not word[1:2].isalpha()
    if not braces_are_phones and (is_braced or (text[-1] == "}" and "{" in text)):
        # A Janus dictionary, whose phones may have tags.
        word, *lists = split_list(text)
        if not word:
            raise JanusError("the word is empty")
        tagged = [text for each in lists for text in split_list(each) if text.strip()]
        phones = [split_list(text)[0] if len(text.split()) > 1 else text.strip() for text in tagged]
        return _Line(number, "_".join(word.split()), phones)
    text, remark, *_ = *_REMARK.split(text, 1), ""
    before, _, after = text.rstrip().partition("\t")
    phrase = before.split()[1:] if after else []
    if phrase and not phrase[0].startswith("[") and not _NUMBER.fullmatch(phrase[0]):
        word, rest = "_".join([word, *phrase]), after.strip()
    else:
        phrase, rest = [], text.lstrip()[len(word) :].strip()
    if rest.startswith(("[", "/")):
        rest = rest[symbol.end() :] if (symbol := _OUTPUT_SYMBOL.match(rest)) else rest
        if (enclosed := _ENCLOSED.fullmatch(rest)) and (len(rest.split()) > 1 or len(rest) == len("/a/")):
            rest = enclosed[1] or enclosed[2]
    columns = [column.strip() for column in rest.split("\t") if column.strip()]
    if any(" " in column for column in columns) and not all(map(_NUMBER.fullmatch, " ".join(columns[:-1]).split())):
        raise JanusError(
            f"cannot tell whether the phones of {word} are {' or '.join(map(quoted, columns))}; remove the other"
            " columns, and give each pronunciation a line"
        )
    return _Line(number, word, rest.split(), remark.split(), phrase)


def _drop_weights(lines: list[_Line]) -> None:
    """Remove probabilities from before the phones. Kaldi writes 1 without a point, but phones may be numbers too."""
    is_number = cache(lambda field: bool(_NUMBER.fullmatch(field)))
    pronounced = [line.fields for line in lines if line.fields]
    counted = [
        (fields, next((index for index, field in enumerate(fields) if not is_number(field)), len(fields) - 1))
        for fields in pronounced
        if is_number(fields[0])
    ]
    if not counted:
        return
    later = [*(fields[count:] for fields, count in counted), *(each for each in pronounced if not is_number(each[0]))]
    phones_are_numbers = any(field.isdigit() for fields in later for field in fields)
    is_column = len(counted) == len(pronounced) and all(count for _, count in counted)
    is_column = is_column and (not phones_are_numbers or all(float(fields[0]) <= 1 for fields, _ in counted))
    for fields, count in counted:
        if phones_are_numbers or not (is_column or float(fields[0]) <= 1):
            count = max([is_column, *(index for index, field in enumerate(fields[:count], 1) if not field.isdigit())])
        del fields[:count]


def _remark_phones(line: _Line, symbols: set[str], file: FilePath) -> list[str]:
    if all(field in symbols or _BOUNDARY.fullmatch(field) for field in line.remark):
        return list(line.remark)
    prose = [field for field in line.remark if field not in symbols and _PROSE.search(field)]
    phones_look_alike = any(_PROSE.search(symbol) and symbol.islower() for symbol in symbols - {"sil", "spn"})
    if 2 * len(prose) >= len(line.remark) and not phones_look_alike:
        return []
    raise JanusError(
        f"{file}:{line.number}: cannot tell whether {quoted(' '.join(line.remark))} is a comment or more phones of"
        f" {line.word}; remove the comment, or the sign between the phones"
    )


def _with_phones(lines: list[_Line], file: FilePath) -> list[_Line]:
    boundaries = set(filter(_BOUNDARY.fullmatch, _symbols(lines)))
    for line in lines if boundaries else ():
        line.fields = [field for field in line.fields if field not in boundaries] or line.fields
    if not any(line.fields for line in lines):
        raise JanusError(f"{file}: not a lexicon: no line has a word and then its phones")
    if bare := [line for line in lines if not line.fields and line.word not in SILENT_WORDS]:
        words = some_names([line.word for line in bare])
        log.warning(f"{file}:{bare[0].number}: left out {len(bare)} lines that have a word and no phones: {words}")
    return [line for line in lines if line.fields]


def _check_split(lines: list[_Line], file: FilePath) -> None:
    """Refuse pronunciations that are written without blanks. A whole-word model, named after its word, is no such."""
    shared = _symbols(line for line in lines if len(line.fields) > 1) | {SILENCE, UNKNOWN_PHONE}
    words = [line for line in lines if len(line.word) > 1 and not EVENT.fullmatch(line.word)]
    alone = [(line, phone_name(line.fields[0], keep_stress=False)) for line in words if len(line.fields) == 1]
    unsplit = [
        line
        for line, phone in alone
        if len(phone) > 2
        and shared.isdisjoint([phone, *line.fields])
        and line.word.lower() not in phone.lower().split("_")
    ]
    slashed = [line for line in lines if line.fields[0][0] == "/" and _ENCLOSED.match(line.fields[0])]
    for line in slashed or (unsplit if 2 * len(unsplit) >= len(words) else ()):
        raise JanusError(
            f"{file}:{line.number}: {quoted(line.fields[0])} would be a single phone, the whole of {line.word};"
            " put blanks between the phones"
        )
    if unsplit:
        examples = some_names([f"{line.word} ({line.fields[0]})" for line in unsplit])
        log.warning(f"{file}:{unsplit[0].number}: {len(unsplit)} words are one long phone each: {examples}")


def _check_phones(lines: list[_Line], file: FilePath) -> None:
    """Refuse what is left of other columns: a number with a point, a separator, or a word that is unlike the phones."""
    later = set(chain.from_iterable(line.fields[1:] for line in lines))
    first = {line.fields[0] for line in lines if len(line.fields) > 1}
    odd = {field for field in first | later if _NO_PHONE.fullmatch(field)}
    if len(first) == 1:
        odd |= first & _SEPARATORS
    spoken = [field for field in later if field.upper() not in (SILENCE, UNKNOWN_PHONE)]
    if not any(map(_PROSE.search, spoken)):
        odd.update(filter(_LONG_WORD.fullmatch, first - {SCHWA}))
    if "".join(spoken).isupper() and (lower := {field for field in first if field[1:].isalpha() and field.islower()}):
        odd |= lower.intersection(line.word for line in lines) - SILENT_LABELS
    for line in (line for line in lines if odd and not odd.isdisjoint(line.fields)):
        raise JanusError(
            f"{file}:{line.number}: {quoted(next(filter(odd.__contains__, line.fields)))} would be a phone of"
            f" {line.word}; a line has a word, then a tab if the word has blanks, then one pronunciation"
        )


def _lexicon(lines: list[_Line], keep_stress: bool, file: FilePath) -> Lexicon:
    symbols = _symbols(lines)
    keep_stress = keep_stress or any(map(_TONE.search, symbols))
    names = {symbol: phone_name(symbol, keep_stress) for symbol in symbols}
    if PAD in symbols:
        log.info(f"{file}: the phone {PAD} is called {SCHWA} in the workspace, where {PAD} is the pad phone")

    def entry(line: _Line) -> tuple[str, Pronunciation]:
        name, phones = line.word, tuple(map(names.__getitem__, line.fields))
        if name.startswith(SILENT_WORDS) and phones != (SILENCE,):
            word = base_spelling(name)
            name = spoken_name(word) + name[len(word) :]
        return name, phones

    return Lexicon(map(entry, lines), keep_stress=keep_stress)

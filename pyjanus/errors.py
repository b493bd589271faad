"""Errors that are the user's to mend, and the means to word them."""

import importlib
import logging
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import ModuleType

MAX_CALLERS = 20

log = logging.getLogger("pyjanus")


class JanusError(Exception):
    """A failure whose message names the cause. `trace` is Tcl's stack trace, when a script was running."""

    trace = ""
    location = ""
    """The script's "file:line", when one is known."""
    callers: tuple[str, ...] = ()
    """The "file:line" of each call that led there, innermost first."""
    of_utterance = False
    """The fault lies in one utterance's data, so a pass over many may skip it."""

    def __str__(self) -> str:
        # KeyError, which a subclass inherits from, would put the message in quotes.
        return str(self.args[0]) if self.args else ""


class UnknownName(JanusError, KeyError):
    """A set has no item of that name."""


class OutOfRange(JanusError, IndexError):
    """An index is negative or past the end."""


class UtteranceError(JanusError):
    """One utterance cannot be used."""

    of_utterance = True


class MissingExtra(JanusError):
    """The installation lacks a library."""


class JanusExit(JanusError):
    """A script called `exit` with a status other than 0."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


_BAD_INPUT = JanusError, FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError
"""Any other OSError, such as too many open files or a failing disk, is the machine's."""


class blaming_utterance:
    """For a block that reads or checks one utterance's data: bad input in it is a fault of that utterance."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, _BAD_INPUT) and not isinstance(error, MissingExtra):
            error.of_utterance = True  # type: ignore[union-attr]


refusals: ContextVar[list[JanusError]] = ContextVar("refusals")
"""Those of the chunk of a parallel loop that is running."""


def refused(message: str) -> JanusError:
    """The error for what foreach would allow and a parallel loop cannot. The loop stops even if its body catches it."""
    error = JanusError(message)
    refusals.get([]).append(error)
    return error


def is_fault_of_utterance(error: BaseException | None) -> bool:
    return getattr(error, "of_utterance", False)


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """The end of a message, " (did you mean X?)", or nothing when no choice is close."""
    from rapidfuzz import distance, process

    scorer = distance.OSA.normalized_similarity
    best = process.extractOne(name[:200], list(choices), scorer=scorer, processor=str.lower, score_cutoff=0.6)
    return f" (did you mean {best[0]}?)" if best else ""


def quoted(text: str, limit: int = 60) -> str:
    """A piece of the user's input, short enough for a one-line message."""
    shown = text if len(text) <= limit else text[:limit] + "..."
    return '"' + shown.replace("\n", " ") + '"'


def counted(number: int, noun: str) -> str:
    """As in "1 word" and "2 words"."""
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def some_names(names: Sequence[str], limit: int = 8) -> str:
    return " ".join(names[:limit]) + (" ..." if len(names) > limit else "")


def check_index(index: int, count: int, noun: str) -> int:
    """Refuse a negative index too: it is what `index` gives for a misspelt name."""
    if index < 0:
        raise OutOfRange(f"{noun} index {index} is negative; is a name misspelt?")
    if index >= count:
        raise OutOfRange(f"there is no {noun} {index}: " + (f"the last is {count - 1}" if count else "there are none"))
    return index


def explain(error: BaseException) -> str:
    """Any exception as one line for a user."""
    if isinstance(error, JanusError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename is not None else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".rstrip(": ")
    return f"{type(error).__name__}: {error}"


def report(error: JanusError) -> str:
    """An uncaught error: one line with its place, then the calls that led there, if there were any."""
    callers = [f"    called from {place}" for place in error.callers[:MAX_CALLERS]]
    return "\n".join([f"{error.location}: {error}" if error.location else str(error), *callers])


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"this needs {module.partition('.')[0]}; in the pyjanus checkout, run: pip install '.[{extra}]'"
        ) from error

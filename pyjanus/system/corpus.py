"""Aligning and transcribing whole corpora, a speaker at a time on every core."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from pyjanus.alignment.timed import Alignment
from pyjanus.errors import JanusError, counted, explain, log
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.backups import set_aside
from pyjanus.objects.progress import progress
from pyjanus.parallel.functions import parallel_map
from pyjanus.sources.keys import safe_key
from pyjanus.sources.problems import printable
from pyjanus.sources.reader import read_source
from pyjanus.sources.utterances import Source, SourceUtterance
from pyjanus.system.recordings import Recording, Unusable
from pyjanus.system.speakers import Worker
from pyjanus.system.system import System

REPORT = "report.tsv"
MOST_RECORDINGS = 100
"""A speaker with more is adapted to in several batches, so that each core has work and memory stays small."""
MAX_WARNINGS = 20
FEATURES_KEY = "FEATFILE"
"""Where the description of a workspace of features expects its file."""


class ReportLine(NamedTuple):
    utterance: str
    confidence: float = 0.0
    problem: str = ""
    unknown_words: str = ""
    unspoken_words: str = ""
    untranscribed_seconds: str = ""
    """Such as 1.20-3.45, for each stretch."""


@dataclass(frozen=True)
class Report:
    folder: Path
    lines: list[ReportLine]
    """The least trustworthy first."""

    def __str__(self) -> str:
        failed, *counts = (sum(bool(line[column]) for line in self.lines) for column in range(2, 6))
        kinds = (
            "with unknown words",
            "with words that are not spoken (if the text is right, give -exact 1)",
            "with untranscribed speech",
        )
        return "\n".join(
            [
                f"aligned {len(self.lines) - failed} of {len(self.lines)} recordings into {self.folder}",
                *(f"    {count} {kind}" for count, kind in zip(counts, kinds, strict=True) if count),
                f"{self.folder / REPORT} lists them all, the least trustworthy first",
            ]
        )

    __repr__ = __str__


@dataclass(frozen=True)
class Transcripts:
    texts: dict[str, list[str]]
    """For each key, the likeliest first."""
    numbered: bool
    """Printed lines are `KEY-1 words` and so on, and not `KEY words`."""

    def __str__(self) -> str:
        return "\n".join(
            f"{'_'.join(key.split())}{f'-{rank}' * self.numbered} {text}".rstrip()
            for key, texts in self.texts.items()
            for rank, text in enumerate(texts, 1)
        )


def align_corpus(
    system: FilePath | System,
    source: FilePath,
    out: FilePath,
    *,
    lexicon: FilePath | None = None,
    exact: bool = False,
    transcripts: FilePath | None = None,
    speaker_pattern: str | None = None,
    root: FilePath | None = None,
    channel: int | None = None,
    trust: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Write OUT/KEY.TextGrid for each recording, and OUT/report.tsv with the least trustworthy first.

    system: a saved system's folder, such as WORKSPACE/exp/final
    source: an audio file, a folder of audio with transcripts, or a Kaldi data directory
    out: a folder, which is made if need be; an earlier TextGrid there that differs is kept as KEY.TextGrid.1
    lexicon: pronunciations for words that the system lacks; words that remain unknown are aligned as any speech
    exact: 1 says that each transcript has just what is spoken, so no word is left out, however badly the models fit it
    transcripts: a file with lines of a name and its words, in place of those found in the source
    speaker_pattern: a regular expression whose first group finds the speaker in an utterance's key or path
    root: the folder from which the relative paths in wav.scp start
    channel: the channel to take, counted from 1; by default they are mixed
    trust: 1 lets the system's feature description do all that a script can
    jobs: the number of processes; by default one for each core
    scheduler: the address of a Dask cluster, whose workers must see the same files
    """
    aligner = _loaded(system, trust).aligner(lexicon, exact)
    found = read_source(source, transcripts=transcripts, speaker_pattern=speaker_pattern, root=root)
    if not any(utterance.tokens is not None for utterance in found.utterances) and not found.problems.by_key:
        raise JanusError(f"{source} has no transcripts; put NAME.txt beside each recording, or give -transcripts")
    os.makedirs(out, exist_ok=True)
    folder, keys = os.path.abspath(out), [*(utterance.key for utterance in found.utterances), *found.problems.by_key]
    with set_aside(_textgrid_file(folder, key) for key in keys) as earlier:
        lines = _for_each(aligner, partial(_write_textgrid, folder), found, channel, jobs, scheduler)
    if earlier:
        log.warning("%s kept beside the new results, as in %s", counted(len(earlier), "earlier TextGrid"), earlier[0])
    for utterance in found.utterances:
        if utterance.tokens is None and not lines[utterance.key].problem:
            lines[utterance.key] = lines[utterance.key]._replace(problem="it has no transcript")
    lines |= {key: ReportLine(key, problem=problem) for key, problem in _problems(found).items()}
    ranked = sorted(lines.values(), key=lambda line: (not line.problem, line.confidence, line.utterance))
    rows = [ReportLine._fields, *((safe_key(line[0]), f"{line.confidence:.3f}", *line[2:]) for line in ranked)]
    write_lines(Path(out, REPORT), ("\t".join(map(printable, row)) for row in rows))
    _warn({line.utterance: line.problem for line in ranked if line.problem}, len(ranked), source)
    return Report(Path(out), ranked)


def transcribe_corpus(
    system: FilePath | System,
    source: FilePath,
    *,
    langmod: FilePath | None = None,
    ctm: FilePath | None = None,
    nbest: int | None = None,
    lexicon: FilePath | None = None,
    weight: float | None = None,
    penalty: float | None = None,
    speaker_pattern: str | None = None,
    root: FilePath | None = None,
    channel: int | None = None,
    trust: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Transcripts:
    """Recognise each recording, and return a line of its key and its words.

    system: a saved system's folder, such as WORKSPACE/exp/final
    source: an audio file, a folder of audio, or a Kaldi data directory
    langmod: an ARPA language model in place of the system's; its words become the vocabulary
    ctm: also write each word with its times and confidence to this file
    nbest: give up to so many lines for each recording, as KEY-1, KEY-2 and so on
    lexicon: pronunciations for those words of -langmod that the system lacks
    weight: the language model's; by default the system's
    penalty: for each word; by default the system's
    speaker_pattern: a regular expression whose first group finds the speaker in an utterance's key or path
    root: the folder from which the relative paths in wav.scp start
    channel: the channel to take, counted from 1; by default they are mixed
    trust: 1 lets the system's feature description do all that a script can
    jobs: the number of processes; by default one for each core
    scheduler: the address of a Dask cluster, whose workers must see the same files
    """
    transcriber = _loaded(system, trust).transcriber(langmod, lexicon, 1 if nbest is None else nbest, weight, penalty)
    found = read_source(source, speaker_pattern=speaker_pattern, root=root)
    if ctm is not None:
        os.stat(os.path.dirname(ctm) or ".")  # now, rather than after all the work
    results = _for_each(transcriber, _texts_and_ctm, found, channel, jobs, scheduler)
    done = {key: result for key, result in results.items() if not isinstance(result, str)}
    failures = _problems(found) | {key: result for key, result in results.items() if key not in done}
    _warn(failures, len(done) + len(failures), source)
    if ctm is not None:
        write_lines(ctm, chain.from_iterable(lines for _, lines in done.values()))
    return Transcripts({key: texts for key, (texts, _) in done.items()}, nbest is not None)


def _loaded(system: FilePath | System, trust: bool) -> System:
    return system if isinstance(system, System) else System(system, trust=trust)


Conclusion = Callable[[Recording, Alignment | Exception], Any]
"""What a worker process keeps of a result."""


def _for_each(
    worker: Worker[Any], conclude: Conclusion, source: Source, channel: int | None, jobs: int | None, where: str | None
) -> dict[str, Any]:
    """In the order of the source."""
    for flag, number in ("-channel", channel), ("-jobs", jobs):
        if number is not None and number < 1:
            raise JanusError(f"{flag} must be at least 1, not {number}")
    batches = [
        [_recording(each, channel, source.has_features) for each in batch] for batch in _batches(source.utterances)
    ]
    work = partial(_conclusions, worker, conclude)
    results: dict[str, Any] = {}
    # A single batch gains nothing from another process, and here it shows its own progress.
    stays_here = len(batches) == 1 and not where
    for found in map(work, batches) if stays_here else parallel_map(work, batches, jobs=jobs, scheduler=where):
        if isinstance(found, str):
            raise JanusError(found)
        results |= found
    return {utterance.key: results[utterance.key] for utterance in source.utterances}


def _batches(utterances: Iterable[SourceUtterance]) -> Iterator[list[SourceUtterance]]:
    """A recording whose speaker is not known is adapted to on its own."""
    by_speaker: dict[tuple[str | None, str], list[SourceUtterance]] = {}
    for each in utterances:
        by_speaker.setdefault((each.speaker, "" if each.speaker else each.recording or each.key), []).append(each)
    for own in by_speaker.values():
        count = math.ceil(len(own) / MOST_RECORDINGS)
        yield from (own[n * len(own) // count : (n + 1) * len(own) // count] for n in range(count))


def _recording(utterance: SourceUtterance, channel: int | None, has_features: bool) -> Recording:
    place = os.path.abspath(utterance.file), utterance.channel or channel, utterance.start, utterance.end
    record = {FEATURES_KEY: place[0]} if has_features else {}
    return Recording(utterance.key, *place, whole=utterance.recording, tokens=utterance.tokens or (), record=record)


def _conclusions(worker: Worker[Any], conclude: Conclusion, batch: list[Recording]) -> dict[str, Any] | str:
    """Or the message of a fault that is not one recording's, which the loop would bury in a traceback."""
    conclusions = {}
    try:
        # A single recording shows the progress within it instead.
        with progress("Recordings", len(batch)) if len(batch) > 1 else nullcontext(lambda amount: None) as advance:
            for recording, result in worker.speaker(batch):
                conclusions[recording.name] = conclude(recording, result)
                advance(1)
    except (JanusError, OSError) as error:
        return explain(error)
    return conclusions


def _textgrid_file(folder: str, key: str) -> str:
    return os.path.join(folder, safe_key(key) + ".TextGrid")


def _write_textgrid(folder: str, recording: Recording, result: Alignment | Exception) -> ReportLine:
    file = _textgrid_file(folder, recording.name)
    if isinstance(result, Exception):
        if isinstance(result, Unusable):
            Alignment(recording.name, [], [], 0.0, span=result.span).write_textgrid(file)
        return ReportLine(recording.name, problem=explain(result))
    result.write_textgrid(file)
    runs = groupby(enumerate(result.unspoken), lambda pair: pair[1][0] - pair[0])
    return ReportLine(
        recording.name,
        round(result.confidence, 3),
        unknown_words=" ".join(result.unknown),
        unspoken_words=" | ".join(" ".join(word for _, (_, word) in run) for _, run in runs),
        untranscribed_seconds=" ".join(f"{each.start:.2f}-{each.end:.2f}" for each in result.untranscribed),
    )


def _texts_and_ctm(recording: Recording, result: Alignment | Exception) -> tuple[list[str], list[str]] | str:
    if isinstance(result, Exception):
        return explain(result)
    lines = replace(result, utterance=recording.whole or recording.name).ctm_lines()
    return list(result.alternatives), [f"{a} {b.confidence:.3f}" for a, b in zip(lines, result.spoken, strict=True)]


def _problems(source: Source) -> dict[str, str]:
    return {key: "; ".join(map(str, problems)) for key, problems in source.problems.by_key.items()}


def _warn(failures: dict[str, str], total: int, source: FilePath) -> None:
    for key, reason in list(failures.items())[:MAX_WARNINGS]:
        log.warning("%s: %s", key, reason)
    if len(failures) > MAX_WARNINGS:
        log.warning("%d more recordings failed", len(failures) - MAX_WARNINGS)
    if len(failures) == total:
        raise JanusError(f"no recording of {source} could be used")

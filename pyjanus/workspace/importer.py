"""From a user's corpus to a workspace."""

import math
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pyjanus.audio.files import read_audio
from pyjanus.errors import JanusError, did_you_mean, explain, log
from pyjanus.features.feature import Feature, count_steps
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.resampling import resample
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.compression import is_compressed
from pyjanus.labels.frames import LabelFormat, format_by_name
from pyjanus.lexicon.spelling import Lexicon
from pyjanus.objects.progress import progress
from pyjanus.workspace import layout
from pyjanus.workspace.label_import import CorpusLabels
from pyjanus.workspace.problems import Problems
from pyjanus.workspace.sources import UNKNOWN_SPEAKER, Utterance, find_utterances

KHZ_LIMITS = (4.0, 96.0)
MAX_SEGMENT_OVERRUN_SECONDS = 0.5
MAX_KEY_BYTES = 240
_UNSAFE_IN_A_KEY = re.compile(r'[\s/\\{}"]|^[#;.]')


class Recording(NamedTuple):
    length: int
    rate: int
    is_mono: bool


@dataclass(frozen=True)
class ImportSummary:
    workspace: Path
    train_keys: list[str]
    test_keys: list[str]
    train_speakers: list[str]
    test_speakers: list[str]
    skipped: list[str]
    seconds: float
    khz: float
    words: int
    phones: int
    labelled_frames: int

    def __str__(self) -> str:
        skipped = f"{len(self.skipped)} utterances, listed in {self.workspace / 'skipped.txt'}"
        facts = {
            "workspace": self.workspace,
            "audio": f"{self.seconds / 60:.1f} minutes at {self.khz:g} kHz",
            "training": f"{len(self.train_keys)} utterances, {len(self.train_speakers)} speakers",
            "test": f"{len(self.test_keys)} utterances, {len(self.test_speakers)} speakers",
            "dictionary": f"{self.words} words, {self.phones} phones",
            "labels": f"{self.labelled_frames} frames" if self.labelled_frames else "none",
            "left out": skipped if self.skipped else "nothing",
        }
        return "\n".join(f"{name:<11} {value}" for name, value in facts.items())

    __repr__ = __str__


def import_corpus(
    source: FilePath,
    lexicon: FilePath,
    workspace: FilePath,
    *,
    transcripts: FilePath | None = None,
    labels: FilePath | None = None,
    label_format: LabelFormat | None = None,
    tier: str | None = None,
    phone_map: Sequence[str] = (),
    keep_stress: bool = False,
    sampling_rate: float | None = None,
    channel: int | None = None,
    speaker_pattern: str | None = None,
    test_speakers: Sequence[str] = (),
    test_share: float = 0.1,
    skip: bool = False,
) -> ImportSummary:
    """Make a workspace from a corpus and a lexicon. Whatever is wrong with the corpus is listed together.

    source: a Kaldi data directory, or a folder of audio with transcripts
    lexicon: lines of a word and its phones, as in CMUdict
    workspace: a new or empty folder
    transcripts: a file with lines of a name and its words, in place of those found in the source
    labels: a folder of phone label files named after the utterances or recordings, or one CTM or MLF
    label_format: needed where the files' names leave it in doubt
    tier: the TextGrids' tier of phones
    phone_map: pairs of a timed label and its phone, such as {ax AH spn {}}; {} is a blank label, or none
    keep_stress: 1 keeps AH0 and AH1 as different phones
    sampling_rate: in kHz; by default the corpus's commonest, or 16 if that is higher
    channel: the channel to take from audio that has several, counted from 1
    speaker_pattern: a regular expression whose first group finds the speaker in an utterance's key or path
    test_speakers: the speakers to hold out
    test_share: the share of the speakers to hold out, when none are named
    skip: 1 leaves out the utterances that have a problem, instead of stopping
    """
    _check_flags(labels, label_format or tier or phone_map, phone_map, sampling_rate, channel, test_share)
    with _new_folder(workspace) as folder:
        job = _Import(folder, Lexicon(lexicon, keep_stress=keep_stress), channel)
        job.check_corpus(find_utterances(source, transcripts, speaker_pattern, job.problems), sampling_rate)
        speakers = {utterance.speaker for utterance in job.utterances}
        for speaker in set(test_speakers) - speakers:
            raise JanusError(f"-testSpeakers: the corpus has no speaker {speaker}{did_you_mean(speaker, speakers)}")
        if labels is not None:
            pairs = dict(zip(phone_map[::2], phone_map[1::2], strict=True))
            job.convert_labels(
                CorpusLabels(labels, label_format, tier, job.lexicon, pairs, job.problems), test_speakers
            )
        job.stop_for_problems(source, skip=skip)
        job.convert_audio()
        job.stop_for_problems(source, skip=skip)
        return job.finish(Path(workspace), _held_out(job.usable, test_speakers, test_share))


class _Import:
    def __init__(self, folder: Path, lexicon: Lexicon, channel: int | None) -> None:
        self.folder, self.lexicon, self.channel = folder, lexicon, channel
        self.problems = Problems()
        self.utterances: list[Utterance] = []
        self.recordings: dict[str, Recording] = {}
        self.words: dict[str, list[str]] = {}
        self.rate = layout.USUAL_RATE
        self.label_counts: dict[str, int] = {}
        self.labelled_phones: set[str] = set()
        layout.begin_workspace(folder)

    @property
    def usable(self) -> list[Utterance]:
        return [utterance for utterance in self.utterances if utterance.key not in self.problems.keys]

    def check_corpus(self, utterances: list[Utterance], khz: float | None) -> None:
        self.utterances = utterances
        self._check_text()
        self._check_audio()
        rates = Counter(recording.rate for recording in self.recordings.values())
        commonest = min(rates, key=lambda rate: (-rates[rate], rate), default=self.rate)
        self.rate = round(1000 * khz) if khz else min(commonest, self.rate)
        for utterance in self._with_audio():
            self._check_span(utterance)

    def convert_labels(self, labels: CorpusLabels, test_speakers: Sequence[str]) -> None:
        shift = self._samples_in("1f") / self.rate
        with progress("reading labels", len(self.utterances)) as advance:
            for utterance in self._with_audio():
                advance(1)
                rate, required = self.recordings[utterance.audio].rate, utterance.speaker not in test_speakers
                frame_n = self._frame_count(utterance)
                found = labels.frames(utterance, frame_n, shift, rate, required=required) if frame_n > 0 else None
                if found and utterance.key not in self.problems.keys:
                    layout.write_labels(self.folder, _safe(utterance.key), *found)
                    self.label_counts[utterance.key] = len(found[0])
                    self.labelled_phones.update(model.rpartition("-")[0] for model in set(found[1]))

    def stop_for_problems(self, source: FilePath, *, skip: bool) -> None:
        if self.problems and not (skip and self.usable):
            advice = (
                "mend these, or leave their utterances out with -skip 1" if self.usable else "no utterance is usable"
            )
            raise JanusError("\n".join([f"{source} was not imported; {advice}", *self.problems.report()]))

    def convert_audio(self) -> None:
        usable, defaults = sorted(self.usable, key=lambda utterance: utterance.audio), FeatureSet()
        with progress("writing audio", len(usable)) as advance:
            for utterance in usable:
                advance(1)
                recording, span = self.recordings[utterance.audio], self._span(utterance)
                channel = 1 if recording.is_mono else self._channel(utterance) or 1
                try:
                    samples = read_audio(utterance.audio, channel=channel, select=lambda *_, span=span: span).samples
                    if recording.rate != self.rate:
                        samples = resample(Feature(samples, defaults, recording.rate / 1000), self.rate / 1000).samples
                except (JanusError, OSError) as error:
                    self.problems.add("unreadable audio", explain(error), [utterance.key])
                    (self.folder / "data" / "labels" / _safe(utterance.key)).unlink(missing_ok=True)
                else:
                    layout.write_audio(self.folder, _safe(utterance.key), samples, self.rate)

    def finish(self, workspace: Path, test_keys: set[str]) -> ImportSummary:
        usable = self.usable
        entries = [layout.Listing(_safe(each.key), each.speaker, self.words[each.key]) for each in usable]
        vocabulary = sorted({word for entry in entries for word in entry.words})
        pronunciations = {word: self.lexicon.pronunciations(word) for word in vocabulary}
        phones = {phone for variants in pronunciations.values() for variant in variants for phone in variant}
        phones |= {*self.labelled_phones, layout.SILENCE}
        test_keys = set(map(_safe, test_keys))
        layout.describe_task(self.folder, entries, test_keys, sorted(phones), pronunciations, self.rate)
        self._report(usable)
        train, test = ([entry for entry in entries if (entry.key in test_keys) == side] for side in (False, True))
        return ImportSummary(
            workspace,
            [entry.key for entry in train],
            [entry.key for entry in test],
            sorted({entry.speaker for entry in train}),
            sorted({entry.speaker for entry in test}),
            sorted(self.problems.keys),
            sum(map(self._length, usable)) / self.rate,
            self.rate / 1000,
            len(vocabulary),
            len(phones),
            sum(self.label_counts.get(utterance.key, 0) for utterance in usable),
        )

    def _report(self, usable: list[Utterance]) -> None:
        if self.problems:
            write_lines(
                self.folder / "skipped.txt", [*self.problems.report(None), "left out:", *sorted(self.problems.keys)]
            )
            log.warning("\n".join([f"left out {len(self.problems.keys)} utterances:", *self.problems.report()]))
        for rate, count in sorted(Counter(self.recordings[utterance.audio].rate for utterance in usable).items()):
            change = f"resampled {count} utterances from {rate / 1000:g} to {self.rate / 1000:g} kHz"
            if rate < self.rate:
                log.warning(f"{change}; they have nothing above {rate / 2000:g} kHz (see -samplingRate)")
            elif rate > self.rate:
                log.info(change)
        if self.label_counts and layout.SILENCE not in self.labelled_phones:
            log.warning("no frame is labelled as silence; if blank intervals are silence, give -phoneMap {{} SIL}")

    def _check_text(self) -> None:
        owners: dict[str, Utterance] = {}
        for utterance in self.utterances:
            key = utterance.key
            # Keys become file names, and some file systems ignore case.
            owner = owners.setdefault(_safe(key).casefold(), utterance)
            if owner is not utterance:
                self.problems.add("keys that give one file name", f"{owner.key} and {key}", [owner.key, key])
            elif len(key.encode(errors="replace")) > MAX_KEY_BYTES or not (key + utterance.speaker).isprintable():
                self.problems.add("keys that are too long or are not text", ascii(key), [key])
            words = self.words[key] = self.lexicon.words(utterance.transcript)
            if not words:
                self.problems.add("utterances without a transcript", key, [key])
            unknown = [word for word in words if word not in self.lexicon]
            self.problems.add_unknown("words that are not in the lexicon", unknown, key)

    def _check_audio(self) -> None:
        users: dict[str, list[Utterance]] = {}
        for utterance in self.utterances:
            if utterance.audio:
                users.setdefault(utterance.audio, []).append(utterance)
        with progress("checking audio", len(users)) as advance:
            for file, utterances in users.items():
                advance(1)
                try:
                    recording = self.recordings[file] = _probe(
                        file, max(self._channel(each) or 1 for each in utterances)
                    )
                except (JanusError, OSError) as error:
                    self.problems.add("unreadable audio", explain(error), [each.key for each in utterances])
                    continue
                if not recording.is_mono and (keys := [each.key for each in utterances if not self._channel(each)]):
                    self.problems.add("multi-channel audio (choose a channel with -channel)", file, keys)

    def _check_span(self, utterance: Utterance) -> None:
        recording = self.recordings[utterance.audio]
        seconds = recording.length / recording.rate
        if utterance.start >= seconds or seconds + MAX_SEGMENT_OVERRUN_SECONDS < utterance.end < math.inf:
            detail = f"{utterance.key} runs from {utterance.start:g} to {utterance.end:g} s, of {seconds:g} s"
            self.problems.add("segments past the end of their recording", detail, [utterance.key])
        elif self._frame_count(utterance) < 1:
            self.problems.add("utterances shorter than one frame", utterance.key, [utterance.key])

    def _with_audio(self) -> list[Utterance]:
        """A recording's utterances come together, so that its labels are read once."""
        return sorted((each for each in self.utterances if each.audio in self.recordings), key=lambda each: each.audio)

    def _channel(self, utterance: Utterance) -> int | None:
        return utterance.channel or self.channel

    def _span(self, utterance: Utterance) -> slice:
        length, rate, _ = self.recordings[utterance.audio]
        return slice(*(round(min(max(time, 0) * rate, length)) for time in (utterance.start, utterance.end)))

    def _length(self, utterance: Utterance) -> int:
        span = self._span(utterance)
        return -((span.start - span.stop) * self.rate // self.recordings[utterance.audio].rate)

    def _samples_in(self, time: str) -> int:
        return count_steps(time, self.rate / 1000, FeatureSet.frame_shift.default, True)

    def _frame_count(self, utterance: Utterance) -> int:
        return (self._length(utterance) - self._samples_in(layout.WINDOW)) // self._samples_in("1f") + 1


def _check_flags(
    labels: FilePath | None,
    label_flags: object,
    phone_map: Sequence[str],
    khz: float | None,
    channel: int | None,
    share: float,
) -> None:
    if labels is None and label_flags:
        raise JanusError("-labelFormat, -tier and -phoneMap need -labels")
    if len(phone_map) % 2 or isinstance(phone_map, str):
        raise JanusError("-phoneMap is a list of pairs: a label, then its phone")
    if khz is not None and not KHZ_LIMITS[0] <= khz <= KHZ_LIMITS[1]:
        raise JanusError(f"-samplingRate is in kHz, from {KHZ_LIMITS[0]:g} to {KHZ_LIMITS[1]:g}, not {khz:g}")
    if channel is not None and channel < 1:
        raise JanusError("-channel counts from 1")
    if not 0 <= share < 1:
        raise JanusError(f"-testShare is at least 0 and less than 1, not {share:g}")


@contextmanager
def _new_folder(name: FilePath) -> Iterator[Path]:
    """Yield a folder whose contents appear under that name only if the block ends well."""
    target = Path(name)
    is_new = not target.exists()
    if not is_new and (not target.is_dir() or any(target.iterdir())):
        raise JanusError(f"{name} is not empty; name a new or an empty folder for the workspace")
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".importing-", dir=target) as staging:
            yield Path(staging)
            for child in os.listdir(staging):
                os.rename(os.path.join(staging, child), target / child)
    except BaseException:
        if is_new:
            with suppress(OSError):
                target.rmdir()
        raise


def _probe(file: str, channel: int) -> Recording:
    """Read one sample of the channel. A mono file serves for any channel."""
    found = []

    def first_sample(length: int, rate: int) -> slice:
        found.append((length, rate))
        return slice(0, 1)

    if not os.path.isfile(file):
        os.stat(file)
        raise JanusError(f"{file}: not a regular file")
    if not read_audio(file, select=first_sample).rate:
        raise JanusError(f"{file}: no header gives its sampling rate; convert it to WAV")
    try:
        read_audio(file, channel=2, select=first_sample)
    except JanusError:
        return Recording(*found[0], is_mono=True)
    if channel > 2:
        read_audio(file, channel=channel, select=first_sample)
    return Recording(*found[0], is_mono=False)


def _safe(key: str) -> str:
    """A key that can be a file's name, a line of a work list and the name of Janus-format labels."""
    key = _UNSAFE_IN_A_KEY.sub("_", key)
    return key.replace(".", "_") if format_by_name(key) or is_compressed(key) else key


def _held_out(utterances: list[Utterance], named: Sequence[str], share: float) -> set[str]:
    speakers = {utterance.speaker for utterance in utterances}
    if named and speakers <= set(named):
        raise JanusError("-testSpeakers leaves no speaker for training")
    if named or len(speakers) > 1 or not share:
        chosen = set(named) or _choose(speakers, share)
        return {utterance.key for utterance in utterances if utterance.speaker in chosen}
    cause = "no speakers are known (see -speakerPattern)" if speakers == {UNKNOWN_SPEAKER} else "there is one speaker"
    log.warning(f"{cause}, so testIDs holds out utterances, not speakers: its scores will flatter the models")
    return _choose({utterance.key for utterance in utterances}, share)


def _choose(names: set[str], share: float) -> set[str]:
    """Some but never all. Ordering by a hash is as good as shuffling, and gives the same choice on every machine."""
    count = min(max(round(share * len(names)), 1), len(names) - 1) if share else 0
    return set(sorted(names, key=lambda name: (zlib.crc32(name.encode()), name))[:count])

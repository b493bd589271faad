"""From a user's corpus to a workspace."""

import os
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from pyjanus.errors import JanusError, counted, did_you_mean, log, some_names
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import read_text
from pyjanus.labels.frames import MAX_OVERRUN_FRAMES, LabelFormat, stops_short
from pyjanus.lexicon.dictionary import base_spelling
from pyjanus.lexicon.lexicon_files import read_lexicon
from pyjanus.lexicon.spelling import SILENCE, UNKNOWN_WORD, FittedWord, Lexicon
from pyjanus.objects.progress import progress
from pyjanus.sources.data_directories import table_file
from pyjanus.sources.keys import check_keys, safe_key
from pyjanus.sources.reader import read_source
from pyjanus.sources.utterances import Source, SourceUtterance
from pyjanus.workspace import layout
from pyjanus.workspace.label_import import CorpusLabels
from pyjanus.workspace.signals import AudioSignals, FeatureSignals, Signals
from pyjanus.workspace.staging import new_workspace
from pyjanus.workspace.vocabulary import import_language_model, import_text, vocabulary_of

KHZ_LIMITS = (4.0, 96.0)
USUAL_TEST_SHARE = 0.1
NO_LEXICON = "-"
UNKNOWN_SPEAKER = "unknown"
SKIPPED, UNKNOWN_WORDS = "skipped.txt", "unknown-words.txt"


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
    """In the vocabulary."""
    phones: int
    labelled_frames: int
    dev_keys: Sequence[str] = ()
    dev_speakers: Sequence[str] = ()
    unknown_words: Sequence[str] = ()
    """Those of the transcripts that the lexicon lacks, the commonest first."""
    unused: int = 0
    """The number of files and lines that belong to no utterance."""
    feature_size: int = 0

    def __str__(self) -> str:
        def size(keys: Sequence[str], speakers: Sequence[str]) -> str:
            return f"{counted(len(keys), 'utterance')}, {counted(len(speakers), 'speaker')}" if keys else "none"

        others = "1 other file or line" if self.unused == 1 else f"{self.unused} other files or lines"
        counts = {counted(len(self.skipped), "utterance"): len(self.skipped), others: self.unused}
        left_out = " and ".join(text for text, count in counts.items() if count)
        unknown = f"{counted(len(self.unknown_words), 'word')}, listed in {self.workspace / UNKNOWN_WORDS}"
        form = f"of {self.feature_size} coefficients" if self.feature_size else f"at {self.khz:g} kHz"
        facts = {
            "workspace": self.workspace,
            "features" if self.feature_size else "audio": f"{self.seconds / 60:.1f} minutes {form}",
            "training": size(self.train_keys, self.train_speakers),
            "dev": size(self.dev_keys, self.dev_speakers),
            "test": size(self.test_keys, self.test_speakers),
            "vocabulary": f"{self.words} words, {self.phones} phones",
            "unknown": unknown if self.unknown_words else "no words",
            "labels": f"{self.labelled_frames} frames" if self.labelled_frames else "none",
            "left out": f"{left_out}, listed in {self.workspace / SKIPPED}" if left_out else "nothing",
        }
        return "\n".join(f"{name:<11} {value}" for name, value in facts.items())

    __repr__ = __str__


def import_corpus(
    source: FilePath,
    lexicon: FilePath,
    workspace: FilePath,
    *,
    dev: FilePath | None = None,
    test: FilePath | None = None,
    test_speakers: Sequence[str] = (),
    test_share: float | None = None,
    langmod: FilePath | None = None,
    lm_text: FilePath | None = None,
    transcripts: FilePath | None = None,
    speaker_pattern: str | None = None,
    root: FilePath | None = None,
    labels: FilePath | None = None,
    label_format: LabelFormat | None = None,
    tier: str | None = None,
    phone_map: Sequence[str] = (),
    keep_stress: bool = False,
    sampling_rate: float | None = None,
    channel: int | None = None,
    features: bool = False,
    frame_shift: float | None = None,
    skip: bool = False,
) -> ImportSummary:
    """Make a workspace from a corpus and a lexicon. Whatever is wrong with the corpus is listed together.

    An entry of wav.scp is a file, wav.ark:OFFSET, or a command that only decodes one file: flac -c -d -s, sph2pipe with
    its channel, or a plain sox, ffmpeg or cat. A relative path is tried from the current folder, the data directory and
    the two folders above it. A segment may end at -1, or up to 0.5 s past the end of its recording.
    A key has at most 240 bytes. Its blanks, slashes, braces and quotation marks, and a leading #, ; or ., become _, and
    the record's entry "original" has the key as it was. Keys of -dev or -test that clash get the prefix dev- or test-.
    A lexicon's probabilities, output symbols, comments and syllable boundaries are passed over, and any other column is
    refused. Its phones keep their digits if some are above 2, which shows that they are tones. A phone @ becomes schwa.
    Every dictionary has (, ), $ and SIL as silence, so a spoken word of such a spelling is called SIL_ and so on.

    source: a Kaldi data directory, or a folder of audio or npy files with transcripts
    lexicon: lines of a word and its phones, as in CMUdict; - for a corpus that has phone labels and no words
    workspace: a new or empty folder
    dev: a source of utterances to tune on
    test: a source of utterances to test on
    test_speakers: the speakers to hold out for testing
    test_share: the share of the speakers to hold out; by default 0.1, or 0 with -dev
    langmod: an ARPA language model, whose words become the vocabulary
    lm_text: sentences, one a line, to estimate a language model from; their words become the vocabulary
    transcripts: a file with lines of a name and its words, in place of those found in the first source
    speaker_pattern: a regular expression whose first group finds the speaker in an utterance's key or path
    root: the folder from which the relative paths in wav.scp and feats.scp start
    labels: a folder of phone label files named after the utterances or recordings, or one CTM or MLF
    label_format: needed where the files' names leave it in doubt
    tier: the TextGrids' tier of phones
    phone_map: pairs of a timed label and its phone, such as {ax AH q {}}; {} is a blank label, or none
    keep_stress: 1 keeps AH0 and AH1 as different phones
    sampling_rate: in kHz; by default the corpus's commonest, or 16 if that is higher
    channel: the channel to take from audio that has several, counted from 1
    features: 1 takes feats.scp or the npy files even where there is audio too
    frame_shift: ms between the frames of such features; by default that of Kaldi's file frame_shift, or 10
    skip: 1 leaves out the utterances that have a problem, instead of stopping
    """
    has_lexicon = os.fspath(lexicon) != NO_LEXICON
    for is_wrong, message in [
        (labels is None and (label_format or tier or phone_map), "-labelFormat, -tier and -phoneMap need -labels"),
        (labels is None and not has_lexicon, "a corpus with no lexicon needs -labels"),
        (len(phone_map) % 2 or isinstance(phone_map, str), "-phoneMap is a list of pairs: a label, then its phone"),
        (channel is not None and channel < 1, "-channel counts from 1"),
        (test_share is not None and not 0 <= test_share < 1, "-testShare is at least 0 and less than 1"),
        (test and (test_speakers or test_share), "-test cannot be combined with -testSpeakers or -testShare"),
        (langmod and lm_text, "give either -langmod or -lmText"),
        (
            sampling_rate is not None and not KHZ_LIMITS[0] <= sampling_rate <= KHZ_LIMITS[1],
            f"-samplingRate is in kHz, from {KHZ_LIMITS[0]:g} to {KHZ_LIMITS[1]:g}, not {sampling_rate}",
        ),
    ]:
        if is_wrong:
            raise JanusError(message)
    with new_workspace(workspace) as folder:
        if os.path.isdir(lexicon):
            raise JanusError(f"{lexicon} is a folder, not a lexicon; the order is: source, lexicon, workspace")
        words = read_lexicon(lexicon, keep_stress=keep_stress) if has_lexicon else Lexicon(keep_stress=keep_stress)
        read = partial(read_source, speaker_pattern=speaker_pattern, root=root)
        first = read(source, transcripts=transcripts, features=features)
        given = {"dev": dev, "test": test}
        held_out = {name: read(place, features=first.has_features) for name, place in given.items() if place}
        signals = _signals_for(first, source, sampling_rate, channel, frame_shift)
        job = _Import(folder, words, signals, first, held_out)
        if langmod or lm_text:
            job.take_vocabulary(langmod, lm_text)
        job.check(needs_words=labels is None, has_lexicon=has_lexicon)
        speakers = {_speaker(utterance) for utterance in job.parts["train"]}
        for speaker in set(test_speakers) - speakers:
            raise JanusError(f"-testSpeakers: the corpus has no speaker {speaker}{did_you_mean(speaker, speakers)}")
        if labels is not None:
            pairs = dict(zip(phone_map[::2], phone_map[1::2], strict=True))
            job.convert_labels(CorpusLabels(labels, label_format, tier, words, pairs, job.problems), test_speakers)
        job.stop_for_problems(source, skip=skip)
        job.convert_signals()
        job.stop_for_problems(source, skip=skip)
        if not test:
            job.hold_out(test_speakers, (0 if dev else USUAL_TEST_SHARE) if test_share is None else test_share)
        return job.finish(Path(workspace))


class _Import:
    def __init__(
        self, folder: Path, lexicon: Lexicon, signals: Signals, source: Source, held_out: Mapping[str, Source]
    ) -> None:
        self.folder, self.lexicon, self.signals, self.problems = folder, lexicon, signals, source.problems
        self.parts = _separate(source, held_out)
        """The utterances under train, dev and test."""
        self.words: dict[str, list[FittedWord]] = {}
        self.vocabulary: list[str] = []
        self.unknown_in_model: dict[str, FilePath] = {}
        self.label_counts: dict[str, int] = {}
        self.partly_labelled: set[str] = set()
        layout.begin_workspace(folder)

    def usable(self, *parts: str) -> list[SourceUtterance]:
        return [each for part in parts or self.parts for each in self.parts[part] if each.key not in self.problems]

    def take_vocabulary(self, langmod: FilePath | None, text: FilePath | None) -> None:
        file, take = langmod or text or "", import_language_model if langmod else import_text
        self.vocabulary, unknown = take(file, self.lexicon, self.folder / "prepare")
        self.unknown_in_model = dict.fromkeys(unknown, file)

    def check(self, *, needs_words: bool, has_lexicon: bool) -> None:
        check_keys(self.usable(), self.problems)
        for part, utterances in self.parts.items():
            for utterance in utterances:
                self.words[utterance.key] = self.lexicon.fit(utterance.tokens or ()) if has_lexicon else []
                if utterance.tokens and not has_lexicon:
                    self.problems.pass_over("transcripts that need a lexicon", utterance.key)
            # Where others have transcripts, a missing one is a mistake.
            if any(self.words[each.key] for each in utterances) or (needs_words and part == "train"):
                for key in (each.key for each in utterances if not self.words[each.key]):
                    self.problems.add("utterances without a transcript", key, [key])
        training = [word for each in self.parts["train"] for word in self.words[each.key]]
        if training and not any(word.is_known for word in training):
            examples = some_names(list(dict.fromkeys(word.word for word in training)))
            raise JanusError(f"the lexicon has none of the transcripts' words: {examples}")
        self.signals.check([each for utterances in self.parts.values() for each in utterances])

    def convert_labels(self, labels: CorpusLabels, test_speakers: Collection[str]) -> None:
        required = {each.key for each in self.parts["train"] if _speaker(each) not in test_speakers}
        shift, has_silence, utterances = self.signals.frame_seconds(), False, self._by_file()
        with progress("reading labels", len(utterances)) as advance:
            for utterance in utterances:
                advance(1)
                frame_n, rate = self.signals.frame_count(utterance), self.signals.source_rate(utterance)
                if found := labels.frames(utterance, frame_n, shift, rate, required=utterance.key in required):
                    layout.write_labels(self.folder, safe_key(utterance.key), *found)
                    self.label_counts[utterance.key] = len(found[0])
                    # With a margin, since a front end with a shorter window has a few more frames.
                    if stops_short(max(found[0]), frame_n + MAX_OVERRUN_FRAMES, shift):
                        self.partly_labelled.add(utterance.key)
                    has_silence = has_silence or any(model.startswith(f"{SILENCE}-") for model in found[1])
        labels.account_for(chain.from_iterable(self.parts.values()))
        if self.label_counts and not has_silence:
            log.warning("no frame is labelled as silence; if blank intervals are silence, give -phoneMap {{} SIL}")

    def stop_for_problems(self, source: FilePath, *, skip: bool) -> None:
        empty = [part for part in self.parts if not self.usable(part)]
        if empty or (self.problems.by_key and not skip):
            advice = "mend these, or leave their utterances out with -skip 1"
            if empty:
                advice = "no utterance is usable" + ("" if empty[0] == "train" else f" in -{empty[0]}")
            raise JanusError("\n".join([f"{source} was not imported; {advice}", *self.problems.overview()]))

    def convert_signals(self) -> None:
        utterances = self._by_file()
        with progress("copying utterances", len(utterances)) as advance:
            for utterance in utterances:
                advance(1)
                self.signals.write(utterance, self.folder, safe_key(utterance.key))
                if utterance.key in self.problems and self.label_counts.pop(utterance.key, 0) > 0:
                    layout.data_file(self.folder, "labels", safe_key(utterance.key)).unlink()

    def hold_out(self, speakers: Sequence[str], share: float) -> None:
        utterances = self.usable("train")
        keys = _held_out(utterances, speakers, share)
        self.parts["train"] = [each for each in utterances if each.key not in keys]
        self.parts["test"] = [each for each in utterances if each.key in keys]

    def finish(self, workspace: Path) -> ImportSummary:
        lists = {part: [self._listing(each, part) for each in self.usable(part)] for part in self.parts}
        usable, lexicon, prepare = self.usable(), self.lexicon, self.folder / "prepare"
        vocabulary = self.vocabulary or vocabulary_of((word for each in lists["train"] for word in each.words), lexicon)
        used = {base_spelling(word.entry) for each in usable for word in self.words[each.key]}
        used = set(filter(lexicon.__contains__, {*used, *vocabulary, UNKNOWN_WORD}))
        layout.write_dictionary(prepare / "dict", lexicon.entries(sorted(used)))
        layout.write_dictionary(prepare / "lexicon", lexicon.entries(lexicon))
        signal_form = self.signals.signal_form
        layout.describe_task(self.folder, lists, sorted(lexicon.phones), vocabulary, signal_form)
        self.signals.log_changes(usable)
        if table := self.problems.table():
            write_lines(self.folder / SKIPPED, table)
        if self.problems.by_key:
            log.warning("\n".join([f"left out {len(self.problems.by_key)} utterances:", *self.problems.overview()]))
        keys = {part: [each.key for each in listings] for part, listings in lists.items()}
        speakers = {part: sorted({each.speaker for each in listings}) for part, listings in lists.items()}
        return ImportSummary(
            workspace,
            train_keys=keys["train"],
            dev_keys=keys.get("dev", []),
            test_keys=keys["test"],
            train_speakers=speakers["train"],
            dev_speakers=speakers.get("dev", []),
            test_speakers=speakers["test"],
            skipped=sorted(self.problems.by_key),
            unused=len(self.problems.unused),
            seconds=self.signals.seconds(usable),
            khz=signal_form.rate / 1000,
            feature_size=signal_form.feature_size,
            words=len(vocabulary),
            unknown_words=self._list_unknown_words(usable),
            phones=len(lexicon.phones),
            labelled_frames=sum(self.label_counts.values()),
        )

    def _listing(self, utterance: SourceUtterance, part: str) -> layout.ListedUtterance:
        """References keep their unknown words, which are then counted as errors and as out of the vocabulary."""
        words = [word.entry if part == "train" else word.word for word in self.words[utterance.key]]
        key = safe_key(utterance.key)
        original = utterance.key if key != utterance.key else ""
        return layout.ListedUtterance(key, _speaker(utterance), words, original, utterance.key in self.partly_labelled)

    def _list_unknown_words(self, utterances: list[SourceUtterance]) -> list[str]:
        users: dict[str, list[str]] = {}
        for utterance in utterances:
            for word in self.words[utterance.key]:
                if not word.is_known:
                    users.setdefault(word.word, []).append(safe_key(utterance.key))
        words = sorted(users, key=lambda word: -len(users[word]))
        lines = [f"{word}\t{len(users[word])}\t{' '.join(dict.fromkeys(users[word]))}" for word in words]
        lines += [f"{word}\t0\t{file}" for word, file in self.unknown_in_model.items() if word not in users]
        if lines:
            write_lines(self.folder / UNKNOWN_WORDS, lines)
        if words:
            count, total = sum(map(len, users.values())), sum(len(self.words[each.key]) for each in utterances)
            log.warning(
                f"the lexicon lacks {counted(len(words), 'word')} ({count} of the {total} that are spoken):"
                f" {some_names(words)}; to train on their phones, add them to it and import into a new folder"
            )
        return words

    def _by_file(self) -> list[SourceUtterance]:
        """A recording's utterances come together, so that it and its labels are read once."""
        return sorted(self.usable(), key=lambda each: each.file)


def _signals_for(
    source: Source, place: FilePath, khz: float | None, channel: int | None, shift: float | None
) -> Signals:
    if not source.has_features:
        if shift is not None:
            raise JanusError(f"-frameShift is for features, and {place} has audio (see -features)")
        return AudioSignals(source.problems, khz, channel)
    if channel is not None:
        raise JanusError(f"-channel is for audio, and {place} has features")
    if shift is None and (file := table_file(Path(place), "frame_shift")):
        try:
            shift = 1000 * float(read_text(file))
        except ValueError:
            raise JanusError(f"{file}: expected the seconds between frames; or give -frameShift") from None
    if shift is not None and not 1 <= shift <= 1000:
        raise JanusError(f"-frameShift is in ms, from 1 to 1000, not {shift:g}")
    return FeatureSignals(source.problems, khz, shift or layout.SignalForm(0).frame_shift)


def _separate(source: Source, held_out: Mapping[str, Source]) -> dict[str, list[SourceUtterance]]:
    """Each part's utterances. None of them is trained on and held out too, and no two parts share a key."""

    def sound(utterance: SourceUtterance) -> tuple[object, ...]:
        return os.path.realpath(utterance.file), utterance.channel, utterance.start, utterance.end

    owners = {sound(each): part for part, other in held_out.items() for each in other.utterances}
    parts: dict[str, list[SourceUtterance]] = {"train": []}
    for utterance in source.utterances:
        if owners and (part := owners.get(sound(utterance))):
            source.problems.pass_over(f"utterances that are not trained on, as -{part} has them too", utterance.key)
        else:
            parts["train"].append(utterance)
    for part, other in held_out.items():
        taken = {each.key for utterances in parts.values() for each in utterances} | source.problems.by_key.keys()
        clash = not taken.isdisjoint([*(each.key for each in other.utterances), *other.problems.by_key])
        source.problems.include(other.problems, f"{part}-" if clash else "")
        # Labels under the former names would be those of the training utterances.
        renamed = (replace(each, key=f"{part}-{each.key}", recording="", relative_stem="") for each in other.utterances)
        parts[part] = list(renamed) if clash else other.utterances
    return parts


def _speaker(utterance: SourceUtterance) -> str:
    return utterance.speaker or UNKNOWN_SPEAKER


def _held_out(utterances: list[SourceUtterance], named: Sequence[str], share: float) -> set[str]:
    speakers = set(map(_speaker, utterances))
    if named and speakers <= set(named):
        raise JanusError("-testSpeakers leaves no speaker for training")
    if named or len(speakers) > 1 or not share:
        chosen = set(named) or _choose(speakers, share)
        return {utterance.key for utterance in utterances if _speaker(utterance) in chosen}
    cause = "no speakers are known (see -speakerPattern)" if speakers == {UNKNOWN_SPEAKER} else "there is one speaker"
    log.warning(f"{cause}, so testIDs holds out utterances, not speakers: its scores will flatter the models")
    return _choose({utterance.key for utterance in utterances}, share)


def _choose(names: set[str], share: float) -> set[str]:
    """Some but never all. Ordering by a hash is as good as shuffling, and gives the same choice on every machine."""
    count = min(max(round(share * len(names)), 1), len(names) - 1) if share else 0
    return set(sorted(names, key=lambda name: (zlib.crc32(name.encode()), name))[:count])

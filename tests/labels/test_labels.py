import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.labels import timed as segments
from pyjanus.labels.frames import read_frame_labels

NAMES = [f"{phone}-{part}" for phone in ("A", "É") for part in "bme"] + ["SIL-m", "$"]
MODELS = {name: index for index, name in enumerate(NAMES)}


def textgrid(*tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 9, "<exists>", len(tiers)]
    for name, intervals in tiers:
        lines += ['"IntervalTier"', f'"{name}"', 0, intervals[-1][1], len(intervals)]
        lines += [field for start, end, label in intervals for field in (start, end, f'"{label}"')]
    return "".join(f"{line}\n" for line in lines)


def written(format, spans):
    """Spans of (first frame, end frame, label) in each format."""
    if format == "textgrid":
        return textgrid(("phones", [(a / 100, b / 100, label) for a, b, label in spans]))
    line = {
        "htk": lambda a, b, label: f"{a * 100000} {b * 100000} {label}\n",
        "timit": lambda a, b, label: f"{a * 160} {b * 160} {label}\n",
        "xlabel": lambda a, b, label: f"{b / 100} 121 {label}\n",
        "ctm": lambda a, b, label: f"u 1 {a / 100} {(b - a) / 100} {label}\n",
    }[format]
    return "signal u\n#\n" * (format == "xlabel") + "".join(line(*span) for span in spans)


def read(text, frame_n, name="labels", **options):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    frames, indices = read_frame_labels(name, MODELS, frame_n, **{"start": 0, "shift": 0.01} | options)
    return [(frame, NAMES[index]) for frame, index in zip(frames.tolist(), indices, strict=True)]


TIMED = ["htk", "timit", "xlabel", "ctm", "textgrid"]
SPANS = [(0, 2, "SIL"), (2, 8, "A"), (8, 9, "É"), (9, 11, "A-e")]
FRAMES = list(enumerate(["SIL-m", "SIL-m", "A-b", "A-b", "A-m", "A-m", "A-e", "A-e", "É-m", "A-e", "A-e"]))


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(NAMES)), min_size=1), st.sampled_from(["", "; x\n\n"]))
def test_janus_labels_read_back(labels, preamble):
    assert read(preamble + "".join(f"{frame} {name}\n" for frame, name in labels), 6) == labels


def test_janus_labels_of_a_long_utterance_and_in_braces():
    assert read("".join(f"{frame} A-b\n" for frame in range(3000)), 3000)[-1] == (2999, "A-b")
    assert read("0 {$}\n", 1) == [(0, "$")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "labels: the file is empty"),
        ("0 A-b\n1 A-x\n", 'labels:2: there is no distribution "A-x" \\(did you mean'),
        ("0 A-b\n1 A-b\n2 A-b\n", "labels:3: frame 2 is labelled but there are 2 frames"),
        ("0 A-b\n-1 A-b\n", "labels:2: expected a frame number"),
        ("0 A-b\n1", "labels:2: expected a frame number"),
        ("0\nA-b 1 A-b\n", "labels:1: expected a frame number"),
        ("9" * 30 + " A-b\n", "labels:1: expected a frame number"),
        ("0 3200 A\n", "labels:1: .* -format htk"),
    ],
)
def test_janus_errors_name_the_line(text, message):
    with pytest.raises(JanusError, match=message):
        read(text, 2)


@pytest.mark.parametrize("format", ["janus", *TIMED])
@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", " \n") + "\n\n",
    ],
)
def test_every_format_gives_the_same_frames(format, save):
    text = save(
        "".join(f"{frame}\t{name}\n" for frame, name in FRAMES) if format == "janus" else written(format, SPANS)
    )
    assert read(text, 11, format=format) == FRAMES
    assert read(gzip.compress(text.encode()), 11, "labels.gz", format=format) == FRAMES


@pytest.mark.parametrize(
    ("name", "format"), [("u.PHN", "timit"), ("u.rec", "htk"), ("u.ctm", "ctm"), ("u.TextGrid", "textgrid")]
)
def test_a_name_that_leaves_no_doubt(name, format):
    assert read(written(format, SPANS), 11, name) == FRAMES


@given(st.sampled_from(TIMED), st.lists(st.tuples(st.integers(1, 20), st.sampled_from("AÉ")), min_size=1))
def test_a_phone_is_divided_evenly(format, phones):
    spans, end = [], 0
    for length, phone in phones:
        spans.append((end, end := end + length, phone))
    frames, names = zip(*read(written(format, spans), end, format=format), strict=True)
    assert frames == tuple(range(end))
    for first, last, phone in spans:
        counts = [names[first:last].count(f"{phone}-{part}") for part in "bme"]
        assert sum(counts) == last - first and max(counts) - min(counts) <= 1
        assert list(names[first:last]) == sorted(names[first:last], key=NAMES.index)


@pytest.mark.parametrize("format", TIMED)
def test_lengths_that_disagree(format):
    text = written(format, SPANS)
    assert read(text, 8, format=format) == FRAMES[:8]
    with pytest.raises(JanusError, match="labels end at 0.11 s but the 7 frames end at 0.07 s"):
        read(text, 7, format=format)
    assert read(text, 61, format=format) == FRAMES
    if format == "ctm":
        assert read(text, 62, format=format) == FRAMES
    else:
        with pytest.raises(JanusError, match="labels end at 0.11 s but the 62 frames end at 0.62 s"):
            read(text, 62, format=format)


def test_an_excerpt_takes_its_part_of_the_recordings_labels():
    text = written("htk", SPANS)
    assert read(text, 2, format="htk", start=0.03) == [(0, "A-b"), (1, "A-m")]
    assert read(text, 3, format="htk", excerpt=True) == FRAMES[:3]
    with pytest.raises(JanusError, match="no label lies in the frames"):
        read(written("ctm", SPANS), 5, format="ctm", start=3)


def test_other_shifts_and_rates():
    assert read("0 480 A\n", 3, format="timit", sampling_rate=8000, shift=0.02) == list(enumerate(NAMES[:3]))


def test_gaps_stay_unlabelled():
    assert read(written("ctm", [(4, 5, "A"), (1, 2, "A")]), 6, format="ctm") == [(1, "A-m"), (4, "A-m")]
    assert read(written("textgrid", [(0, 2, ""), (2, 3, "A")]), 3, format="textgrid") == [(2, "A-m")]


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("htk", "0 300000 A\n300000 600000 É2\n", 'labels:2: label "É2" is neither'),
        ("htk", "0.0 0.06 A\n", "labels:1: expected start, end"),
        ("htk", "A\n", "labels:1: expected start, end"),
        ("htk", '#!MLF!#\n"*/u.lab"\n0 600000 A\n', "labels:2: truncated"),
        ("timit", "960 0 A\n", "labels:1: a label cannot run from 0.06 s to 0 s"),
        ("timit", "0 960 A\n160 960 A\n", "labels:2: the label starts before"),
        ("xlabel", "0 960 A\n", "labels: not an xlabel file"),
        ("ctm", "u 1 nan 1 A\n", "labels:1: a label cannot run"),
        ("ctm", "u 1 0 1e300 A\n", "labels:1: a label cannot run"),
        ("textgrid", "0 960 A\n", "labels: not a TextGrid"),
        ("textgrid", written("textgrid", SPANS)[:-22], "labels: the TextGrid is truncated"),
        *[(format, "", "labels: the file is empty") for format in TIMED],
    ],
)
def test_timed_errors(format, text, message):
    with pytest.raises(JanusError, match=message):
        read(text, 6, format=format)


@given(st.sampled_from(TIMED), st.integers(0, 150), st.integers(0, 9), st.text('0.-e"#\n A', max_size=3))
def test_a_damaged_file_gives_labels_or_a_message(format, place, length, insert):
    text = written(format, SPANS)
    try:
        labels = read(text[:place] + insert + text[place + length :], 11, format=format)
    except JanusError as error:
        assert str(error).startswith("labels") and "\n" not in str(error)
    else:
        assert all(0 <= frame < 11 for frame, _ in labels)


def test_an_mlf_is_parsed_once_and_again_when_it_changes(monkeypatch):
    entries = {"*/u.lab": "A", "one/v.lab": "\\303\\211", "two/v.lab": '"SIL"'}
    text = "#!MLF!#\n" + "".join(f'"{name}"\n0 100000 {label} -3.5\n.\n' for name, label in entries.items())
    assert read(text, 1, "all.mlf", key="u") == [(0, "A-m")]
    with monkeypatch.context() as patch:
        patch.delattr(segments, "read_lines")
        assert [segments.read_segments("all.mlf", "htk", key=key)[0].label for key in ("one/v", "two/v")] == [
            "É",
            "SIL",
        ]
    assert read(text.replace(" A ", " SIL "), 1, "all.mlf", key="u") == [(0, "SIL-m")]
    for key, message in {None: "name one with -key", "w": 'no labels for "w"', "v": "just one of one/v two/v"}.items():
        with pytest.raises(JanusError, match=message):
            read(text, 1, "all.mlf", key=key)


def test_ctm_keys_and_channels():
    text = ";; note\nu 1 0 0.01 A 0.9\nv A 0 0.01 É\nv B 0 0.01 SIL\nu 1 0.01 0.01 X\n"
    assert read(text, 1, "all.ctm", key="v:B") == [(0, "SIL-m")]
    with pytest.raises(JanusError, match="-key v:A"):
        read(text, 1, "all.ctm", key="v")
    with pytest.raises(JanusError, match='all.ctm:5: label "X"'):
        read(text, 2, "all.ctm", key="u")


def test_tiers():
    text = textgrid(("words", [(0, 0.01, "A")]), ("phones", [(0, 0.01, "É")]))
    assert read(text.encode("utf-16"), 1, "u.TextGrid") == [(0, "É-m")]
    assert read(text, 1, "u.TextGrid", tier="words") == [(0, "A-m")]
    with pytest.raises(JanusError, match='-tier; its interval tiers are: "words", "other"'):
        read(text.replace("phones", "other"), 1, "u.TextGrid")


@pytest.mark.parametrize(
    ("name", "format", "count", "second", "end"),
    [
        ("bobby_phones.TextGrid", "textgrid", 15, "B", 1.194625),
        ("mary.TextGrid", "textgrid", 16, "m", 1.869687),
        ("mary_longfile.TextGrid", "textgrid", 16, "m", 1.869687),
        ("ru_0001.lab", "xlabel", 166, "k", 16.072),
        ("htkio_simple.lab", "htk", 2, "pears", 0.205),
        ("supervision.ctm", "ctm", 5, "of", 0.4),
        ("supervision_with_scores.ctm", "ctm", 5, "of", 0.4),
    ],
)
def test_real_files(shared, name, format, count, second, end):
    file = shared / "formats" / "labels" / name
    found = segments.read_segments(file, format)
    assert (len(found), found[1].label, found[-1].end) == (count, second, pytest.approx(end))
    models = {segment.label: index for index, segment in enumerate(found)}
    frames, _ = read_frame_labels(file, models, int(end * 100) - 1, start=0, shift=0.01, format=format)
    assert len(frames) == pytest.approx(100 * sum(each.end - each.start for each in found if each.label), abs=2.5)


def long_textgrid(intervals, points, end=1):
    """The long form, with a point tier in front of the phones."""
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 1\ntiers? <exists>\nsize = 2\n'
    text += (
        f'item []:\n item [1]:\n class = "TextTier"\n name = "tones"\n xmin = 0\n xmax = 1\n points: size = 1\n{points}'
    )
    text += f' item [2]:\n class = "IntervalTier"\n name = "phones"\n xmin = 0\n xmax = {end}\n'
    text += f" intervals: size = {len(intervals)}\n"
    for number, (first, last, label) in enumerate(intervals, 1):
        text += f' intervals [{number}]:\n xmin = {first}\n xmax = {last}\n text = "{label}"\n'
    return text


@pytest.mark.parametrize("point", ['number = 0.7\n mark = "H*"', 'time=7e-1 ! "not" 2\n text="item [2]:"'])
@pytest.mark.parametrize("label", ["A", 'say ""A"" ! 1', "two\nlines", "intervals [9]: xmin = 3"])
def test_a_textgrid_is_its_numbers_and_strings(point, label):
    text = long_textgrid([(0, "6.25e-05", "SIL"), ("6.25E-05", 1, label)], f" points [1]:\n {point}\n")
    Path("u").write_text(text)
    found = [interval[:3] for interval in segments.read_segments("u", "textgrid")]
    assert found == [(0, 6.25e-5, "SIL"), (6.25e-5, 1, label.replace('""', '"'))]


def test_the_rest_of_a_tier_is_unlabelled_but_a_cut_file_is_refused():
    text = long_textgrid([(0, 0.01, "SIL"), (0.01, 0.02, "A")], '0.5 "H"\n')
    assert read(text, 100, format="textgrid") == [(0, "SIL-m"), (1, "A-m")]
    for length in range(60, len(text) - 1):
        with pytest.raises(JanusError, match="truncated|damaged"):
            read(text[:length], 100, f"labels{length}", format="textgrid")
    with pytest.raises(JanusError, match="labels:\\d+: .* sizes say that it ends"):
        read(text.replace("intervals: size = 2", "intervals: size = 1"), 100, format="textgrid")


@pytest.mark.parametrize("count", [15, 40, 300])
def test_frame_labels_for_twice_the_shift_are_refused(count):
    text = "".join(f"{frame} A-b\n" for frame in range(count))
    assert len(read(text, count + 3)) == count
    with pytest.raises(JanusError, match=f"stop at frame {count - 1} but there are {2 * count} frames, one every 5 ms"):
        read(text, 2 * count, shift=0.005)
    assert len(read(text, 2 * count, shift=0.005, partial=True)) == count


def test_frame_labels_may_fall_as_far_short_as_timed_ones():
    assert read("999 A-b\n", 1050) == [(999, "A-b")]
    with pytest.raises(JanusError, match="-partial 1"):
        read("999 A-b\n", 1051)
    assert read(written("htk", SPANS), 500, format="htk", partial=True) == FRAMES

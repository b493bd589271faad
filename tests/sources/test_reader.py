import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyjanus import JanusError
from pyjanus.sources.commands import decoded_file
from pyjanus.sources.reader import read_source
from tests.corpora import put, sound


def found(source, field="tokens"):
    return {utterance.key: getattr(utterance, field) for utterance in source.utterances}


def unused(source):
    return " ".join(problem.detail for problem in source.problems.unused)


def test_a_single_file_with_or_without_a_transcript():
    sound("talk.flac")
    assert found(read_source("talk.flac")) == {"talk": None}
    put("talk.txt", "Hello,\nworld")
    assert found(read_source("talk.flac")) == {"talk": ("Hello,", "world")}


def test_every_file_of_a_folder_is_accounted_for():
    for name in ("a.wav", "a.flac", "typo.wav", ".hidden.wav"):
        sound(f"in/{name}")
    soundfile.write("in/b.opus", np.zeros(8000), 16000, format="OGG", subtype="OPUS")
    soundfile.write("in/c.take", np.zeros(8000), 16000, format="W64")
    for name in ("a.txt", "a.lab", "b.txt", "c.txt", "tpyo.txt", "d.txt", "d.m4a", "e.m4a", "a.m4a", "README.txt"):
        put(f"in/{name}", name)
    source = read_source("in")
    assert found(source) == {"a": ("a.txt",), "b": ("b.txt",), "c": ("c.txt",), "typo": None}
    assert sorted(source.problems.by_key) == ["d", "tpyo"] and "in/d.m4a" in source.problems.by_key["d"][0].detail
    assert all(f"in/{name}" in unused(source) for name in ("a.flac", "a.lab", "e.m4a", ".hidden.wav", "README.txt"))


def test_every_line_of_a_data_directory_is_accounted_for():
    put("in/wav.scp", "# made by hand\nr /r.wav\nspare /s.wav\ntwice /t.wav\ntwice /u.wav\n")
    put(
        "in/segments", "#1 r 0 1\n;2 r 1 2 1\nbad r 2\nback r 2 1\nlost q 0 1\nt1 twice 0 1\nsame r 0 1\nnobody r 0 1\n"
    )
    put("in/text", "#1 a b\nghost c\nsame d\nsame e\n")
    put("in/utt2spk", "".join(f"{key} s\n" for key in ["#1", ";2", "lost", "t1", "same", "stale"]))
    source = read_source("in")
    assert found(source) == {"#1": ("a", "b"), ";2": None} and found(source, "channel") == {"#1": None, ";2": 2}
    assert sorted(source.problems.by_key) == ["back", "bad", "ghost", "lost", "nobody", "same", "t1"]
    assert all(text in unused(source) for text in ("wav.scp:1: ", "wav.scp:3: spare", "utt2spk:6: stale"))


def test_a_path_under_two_folders_needs_a_root():
    sound("a.wav")
    sound("data/train/a.wav")
    sound("b.wav")
    os.symlink(Path("b.wav").absolute(), "data/train/b.wav")
    put("data/train/wav.scp", "a a.wav\nb b.wav\n")
    source = read_source("data/train")
    assert list(found(source)) == ["b"] and "-root" in source.problems.by_key["a"][0].kind
    assert found(read_source("data/train", root="data/train"), "file")["a"] == "data/train/a.wav"


@pytest.mark.parametrize(
    ("stems", "speakers"),
    [
        ("wav/ann/1 wav/bo/2", "ann bo"),
        ("19/198/19-198-1 19/227/19-227-1 26/495/26-495-1", "19 19 26"),
        ("test/fcaw/an4-fcaw-b train/fash/an2-fash-b", "fcaw fash"),
        ("test/dr1/faks0/sa1 train/dr2/mabc0/sa1", "faks0 mabc0"),
        ("ann/day1/1 bo/day1/2", None),
        ("ann/monday/1 bo/friday/2", None),
        ("ann/day1/day1_1 bo/day1/day1_2", None),
        ("ann/day1/day1_1 bo/day2/day2_1", None),
        ("ann/1/take_1 bo/2/take_2", None),
    ],
)
def test_speakers_come_from_folders_only_where_that_is_clear(stems, speakers):
    for stem in stems.split():
        sound(f"in/{stem}.wav")
    if speakers:
        assert list(found(read_source("in"), "speaker").values()) == speakers.split()
    else:
        with pytest.raises(JanusError, match="-speakerPattern") as raised:
            read_source("in")
        suggestion = str(raised.value).split("'")[1]
        assert list(found(read_source("in", speaker_pattern=suggestion), "speaker").values()) == ["ann", "bo"]


def test_features_are_taken_beside_audio_only_on_request():
    put("in/wav.scp", "a /a.wav\n")
    put("in/feats.scp", "a /feats.ark:2[0:9]\n")
    assert found(read_source("in"), "file") == {"a": "/a.wav"}
    assert found(read_source("in", features=True), "file") == {"a": "/feats.ark:2[0:9]"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("flac -c -d -s a.flac", ("a.flac", None)),
        ("/usr/bin/flac -cds 'my (2).flac'", ("my (2).flac", None)),
        ("tools/sph2pipe -f wav -p -c 2 a.sph", ("a.sph", 2)),
        ("sph2pipe -c 1 -f rif a.sph", ("a.sph", 1)),
        ("sox a.au -t wav - remix 2", ("a.au", 2)),
        ("ffmpeg -v 8 -i a.mp3 -f wav -", ("a.mp3", None)),
        ("cat a.wav", ("a.wav", None)),
        ("cat a.wav b.wav", None),
        ("cat $HOME/a.wav", None),
        ("touch ran; cat a.wav", None),
        ("flac -cds --skip=100 a.flac", None),
        ("flac -cds a.flac | sox - -t wav - speed 0.9", None),
        ("sph2pipe -f wav -t 1:2 a.sph", None),
        ("sox a.wav -t wav - speed 1.1", None),
        ("sox a.wav -r 8000 -t wav -", None),
        ("sox -t ul a.raw -t wav -", None),
        ("cat 'a.wav", None),
        ("", None),
    ],
)
def test_only_commands_that_decode_one_file_are_understood(command, expected):
    assert decoded_file(command) == expected


def test_lines_of_spk2utt_that_disagree_are_listed():
    put("in/wav.scp", "a /a.wav\nb /b.wav\nc /c.wav\n")
    put("in/spk2utt", "s a b\nt b\ns c\n")
    source = read_source("in")
    assert found(source, "speaker") == {"a": "s", "c": "s"} and list(source.problems.by_key) == ["b"]
    put("in/utt2spk", "a s\nb s\nc s\n")
    assert unused(read_source("in")) == "in/spk2utt:2: t b"


def test_transcripts_that_are_not_used_are_listed():
    put("in/wav.scp", "a /a.wav\n")
    put("in/text", "a old\n")
    put("new", "a new\n")
    assert unused(read_source("in", transcripts="new")) == "in/text"
    sound("folder/a.wav")
    for name in ("a", "dictation1", "cmudict"):
        put(f"folder/{name}.txt", "yes")
    assert list(read_source("folder").problems.by_key) == ["dictation1"]


def test_leading_numbers_are_words_except_in_timit():
    for key, text in {"digits": "0 1984 7", "written": "0 46797 She had it.", "labelled": "0 8000 no"}.items():
        sound(f"in/{key}.wav")
        put(f"in/{key}.txt", text)
    put("in/labelled.phn", "0 8000 n")
    assert found(read_source("in")) == {
        "digits": ("0", "1984", "7"),
        "labelled": ("no",),
        "written": ("She", "had", "it."),
    }

"""Files whose header does not tell their length, files cut short, and files under any name."""

import gzip
import io
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyjanus import JanusError
from pyjanus.audio import streams
from pyjanus.audio.files import is_audio, read_audio

# Loud noise and then a quiet tone: at a variable bit rate, the first frames are much the largest.
SOUND = np.r_[np.random.default_rng(0).normal(0, 0.1, 8000), 0.01 * np.sin(np.arange(132000) / 20)]


def encoded(format, subtype=None, rate=16000, sound=SOUND):
    buffer = io.BytesIO()
    soundfile.write(buffer, sound, rate, subtype, format=format)
    return buffer.getvalue()


def whole(data):
    return np.rint(soundfile.read(io.BytesIO(data), dtype="float32")[0] * 32768)


def read(data, span=None):
    Path("sound").write_bytes(data)
    return read_audio("sound", select=lambda length, rate: span or slice(0, length)).samples


def flac_of_unknown_length():
    data = encoded("FLAC")
    return data[:21] + bytes([data[21] & 0xF0]) + bytes(20) + data[42:]


def test_a_flac_of_unknown_length():
    expected = whole(encoded("FLAC"))
    np.testing.assert_array_equal(read(flac_of_unknown_length()), expected)
    np.testing.assert_array_equal(read(flac_of_unknown_length(), slice(70000, 70500)), expected[70000:70500])


def test_decoding_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(streams, "MAX_UNPACKED_BYTES", 200_000)
    with pytest.raises(JanusError, match="limited to 200,000 bytes; convert it to WAV"):
        read(flac_of_unknown_length() + b"\0")


@pytest.mark.parametrize(
    ("format", "subtype", "rate"),
    [("MP3", None, 48000), ("OGG", "OPUS", 16000), ("OGG", "VORBIS", 16000), ("WAV", "GSM610", 8000)],
)
def test_lossy_samples_are_those_of_one_whole_reading(format, subtype, rate):
    data = encoded(format, subtype, rate)
    expected = whole(data)
    for span in (slice(0, len(expected)), slice(0, 70000), slice(60000, 135000), slice(100, 200), slice(100, 200)):
        samples = read(data, span)
        np.testing.assert_array_equal(samples, expected[span])
        samples[:] = 0  # which must not reach the next reading


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\x10\0\0" + bytes(1 << 18)], ids=["bare", "large tag"])
def test_an_mp3_with_no_frame_count_is_read_to_its_end(tag):
    data = encoded("MP3", rate=48000)
    bare = data[data.index(data[:2], data.index(b"Xing") + 150) :]
    assert soundfile.info(io.BytesIO(bare)).frames < len(SOUND) * 0.9
    samples, delay = read(tag + bare), 1105
    assert len(SOUND) + delay <= len(samples) < len(SOUND) + 3 * 1152
    np.testing.assert_allclose(samples[delay : delay + len(SOUND)], whole(data), atol=1)


@pytest.mark.parametrize("size", [0x7FFFEFFF, 0x7FFFF000, 0xFFFFFFFE])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_wav_written_to_a_pipe(subtype, size):
    data = encoded("WAV", subtype)
    np.testing.assert_array_equal(read(data[:40] + struct.pack("<I", size) + data[44:]), whole(data))


def test_an_au_written_to_a_pipe():
    data = encoded("AU")
    np.testing.assert_array_equal(read(data[:8] + b"\xff" * 4 + data[12:]), whole(data))


@pytest.mark.parametrize(
    "form", ["AIFF", "AU", "CAF", "W64", "RF64", "WAVEX", "FLAC", "MP3", "OGG VORBIS", "OGG OPUS", "WAV FLOAT"]
)
def test_any_name_will_do_but_a_copy_cut_short_is_refused(form):
    data = encoded(*form.split())
    assert len(read(data)) == len(SOUND) and is_audio("sound")
    for kept in (len(data) // 2, len(data) - 500):
        with pytest.raises(JanusError, match="sound: truncated"):
            read(data[:kept])
        assert is_audio("sound")


@pytest.mark.parametrize("format", ["MP3", "OGG"])
def test_joined_files_are_not_read_as_the_first_alone(format):
    with pytest.raises(JanusError, match="joined"):
        read(encoded(format) + encoded(format))


def test_what_is_not_audio():
    files = {"a.wav": b"one two\n" * 50, "empty.flac": b"", "a.gz": gzip.compress(b"text"), "b.gz": b"not packed"}
    files |= {"utf16.txt": "one two\n".encode("utf-16") * 50, "a.avi": b"RIFF\0\1\0\0AVI " + bytes(300)}
    for name, data in files.items():
        Path(name).write_bytes(data)
    assert not any(map(is_audio, [*files, ".", "missing.wav"]))


def test_samples_without_a_header_are_not_taken_for_mp3():
    samples = np.r_[-1, np.random.default_rng(0).integers(-30, 30, 8000)].astype("<i2")
    samples.tofile("a.raw")
    np.testing.assert_array_equal(read_audio("a.raw").samples, samples)


@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_a_wav_inside_an_archive(janus, subtype):
    first, second = encoded("WAV", subtype, 8000, SOUND[:500]), encoded("WAV", subtype, 8000, SOUND[500:900])
    Path("wav.ark").write_bytes(b"a " + first + b"b " + second)
    janus.eval(f"FeatureSet fs; fs readADC A wav.ark:2; fs readADC B wav.ark:{len(first) + 4} -from 100")
    np.testing.assert_array_equal(janus["fs:A"], whole(first))
    np.testing.assert_array_equal(janus["fs:B"], whole(second)[100:])
    assert janus["fs:A"].sampling_rate == 8
    assert is_audio("wav.ark:2") and not is_audio("wav.ark:3") and not is_audio("wav.ark")
    with pytest.raises(JanusError, match="wav.ark:3: no WAV file starts there"):
        read_audio("wav.ark:3")
    Path("wav.ark").write_bytes(b"a " + first[:-20])
    with pytest.raises(JanusError, match="wav.ark:2: truncated"):
        read_audio("wav.ark:2")


def test_a_file_whose_own_name_ends_like_an_offset():
    Path("at 12:30").write_bytes(encoded("WAV"))
    assert len(read_audio("at 12:30").samples) == len(SOUND)


def test_an_archive_that_kaldi_wrote(kaldi):
    Path("a.wav").write_bytes(data := encoded("WAV"))
    Path("in.scp").write_text("a a.wav\nb a.wav\n")
    kaldi("wav-copy", "scp:in.scp", "ark,scp:wav.ark,wav.scp")
    np.testing.assert_array_equal(read_audio(Path("wav.scp").read_text().split()[-1]).samples, whole(data))


@pytest.mark.parametrize("format", ["WAV", "NIST", "FLAC"])
def test_joined_files_are_refused(format):
    with pytest.raises(JanusError, match="joined"):
        read(2 * encoded(format, "PCM_16"))


def test_samples_past_a_wav_headers_size_are_refused_but_chunks_and_tags_are_not():
    data = encoded("WAV", "PCM_16")
    with pytest.raises(JanusError, match="gives 4,096 bytes of samples, but 280,000 are there"):
        read(data[:40] + struct.pack("<I", 4096) + data[44:])
    for tail in (b"LIST" + struct.pack("<I", 9000), b"ID3\3\0\0\0\0"):
        np.testing.assert_array_equal(read(data + tail + bytes(9000)), whole(data))


def test_a_header_that_a_pipe_repeated_is_not_read_as_samples():
    data = encoded("W64", "PCM_16")
    header = data[:16] + bytes(8) + data[24:96] + struct.pack("<Q", 24)
    with pytest.raises(JanusError, match="written to a pipe"):
        read(2 * header + data[104:] + header)


@pytest.mark.parametrize("format", ["VOC", "MAT4"])
def test_what_libsndfile_only_logs_as_truncated_is_refused(format):
    data = encoded(format, "PCM_16")
    np.testing.assert_array_equal(read(data), whole(data))
    with pytest.raises(JanusError, match="truncated"):
        read(data[: len(data) // 2])

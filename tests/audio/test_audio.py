import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pyjanus import FeatureSet, JanusError
from pyjanus.audio.samples import decode, encode

SPEECH = np.convolve(np.random.default_rng(0).normal(0, 200, 70000), np.ones(9), "same").astype(np.int16)
STEREO = np.stack([SPEECH[::-1], SPEECH], axis=1)


def read(file, **flags):
    fs = FeatureSet()
    fs.read_adc("A", file, **flags)
    return fs["A"]


@pytest.mark.parametrize(
    ("name", "subtype", "endian"),
    [
        ("a.wav", "PCM_16", "FILE"),
        ("a.wav", "PCM_16", "BIG"),
        ("a.wav", "PCM_24", "FILE"),
        ("a.wav", "FLOAT", "FILE"),
        ("a.wav", "ULAW", "FILE"),
        ("a.wav", "ALAW", "FILE"),
        ("a.wav", "PCM_U8", "FILE"),
        ("a.wavex", "PCM_16", "FILE"),
        ("a.flac", "PCM_16", "FILE"),
        ("a.nist", "PCM_16", "BIG"),
        ("a.nist", "PCM_16", "LITTLE"),
        ("a.nist", "ULAW", "FILE"),
        ("a.nist", "PCM_24", "FILE"),
    ],
)
def test_formats_read_as_libsndfile_reads_them(name, subtype, endian):
    soundfile.write(name, STEREO / 32768, 8000, subtype, endian)
    expected = np.rint(soundfile.read(name)[0] * 32768)
    Path("é.gz").write_bytes(gzip.compress(Path(name).read_bytes(), 1))
    for file in (name, "é.gz"):
        np.testing.assert_array_equal(read(file), expected[:, 0])
        part = read(file, ch_x=2, from_="0.5s", to=69000)
        np.testing.assert_array_equal(part, expected[4000:69001, 1])
        assert (part.sampling_rate, part.start) == (8, 0.5)


@pytest.mark.parametrize(("order", "mode"), [("<i2", "01"), (">i2", "10")])
def test_samples_without_a_header(order, mode):
    Path("a.bin").write_bytes(b"abc" + STEREO.astype(order).tobytes())
    np.concatenate([np.zeros(40000), SPEECH]).astype(order).tofile("quiet.adc")
    for bm in ("auto", mode):
        np.testing.assert_array_equal(read("a.bin", hm=3, bm=bm, ch_n=2, ch_x=2), SPEECH)
    np.testing.assert_array_equal(read("quiet.adc", sr=8).samples[40000:], SPEECH)
    assert (read("quiet.adc").sampling_rate, read("quiet.adc", sr=8).sampling_rate) == (16, 8)


def test_a_header_that_is_skipped_still_gives_its_rate():
    soundfile.write("a.nist", SPEECH, 8000)
    assert read("a.nist", hm=1024).sampling_rate == 8


@pytest.mark.parametrize("mode", ["ulaw", "alaw", "lin"])
def test_one_byte_codings(mode):
    codes = np.arange(256, dtype=np.uint8)
    codes.tofile("a.raw")
    subtype = "PCM_S8" if mode == "lin" else mode.upper()
    levels = soundfile.read("a.raw", dtype="int16", samplerate=8000, channels=1, subtype=subtype)[0]
    np.testing.assert_array_equal(read("a.raw", bm=mode), levels)
    samples = np.arange(-32768, 32768, 37).astype(np.int16)
    errors = np.abs(decode(encode(samples, mode), mode) - samples.astype(int))
    np.testing.assert_array_equal(errors, np.abs(samples[:, None] - levels.astype(int)).min(axis=1))


def test_offsets_saturate():
    np.array([-32768, 32767, 32767, 32766], "<i2").tofile("a.raw")
    assert read("a.raw", bm="01", offset="mean").samples.tolist() == [-32768, 16384, 16384, 16383]
    assert read("a.raw", bm="01", offset=-5).samples.tolist() == [-32763, 32767, 32767, 32767]
    np.full(200000, 32767, "<i2").tofile("a.raw")
    assert not read("a.raw", bm="01", offset="mean").samples.any()


def test_a_wav_written_to_a_pipe_with_an_odd_chunk():
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 16000, 32000, 2, 16)
    chunks = form + b"LIST\x65\0\0\0" + bytes(102) + b"data\xff\xff\xff\xff"
    Path("a.wav").write_bytes(b"RIFF\xff\xff\xff\xffWAVE" + chunks + SPEECH.tobytes())
    np.testing.assert_array_equal(read("a.wav"), SPEECH)


@given(
    arrays(np.int16, st.integers(2, 50)),
    st.sampled_from([("a.wav", "auto"), ("a.flac", "auto"), ("a.sph", "10"), ("a.wav.gz", "01"), ("a.adc", "10")]),
)
def test_what_is_written_reads_back(samples, target):
    (file, mode), fs = target, FeatureSet()
    fs.svector("A", samples)
    fs.write_adc("A", file, bm=mode, from_=1, to=len(samples) - 1)
    np.testing.assert_array_equal(read(file, bm=mode), samples[1:])


def pack_shorten(samples, version):
    """A SPHERE file with one block of first differences."""

    def unsigned(value, low_bits):
        return "0" * (value >> low_bits) + "1" + format(value % 2**low_bits, f"0{low_bits}b")

    bits = "".join(unsigned(9, 2) + unsigned(value, 9) for value in (5, 1, len(samples), 0, 0, 0))
    bits += unsigned(1, 2) + unsigned(8, 3)
    bits += "".join(unsigned(2 * d if d >= 0 else -2 * d - 1, 9) for d in np.diff(samples, prepend=0).tolist())
    bits += unsigned(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\nsample_rate -i 16000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\n"
        f"sample_checksum -i {int(samples.sum()) % 65536}\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg" + bytes([version]) + int(bits, 2).to_bytes(len(bits) // 8)


@pytest.mark.parametrize("version", [1, 2])
def test_shorten(version):
    Path("a.wv1").write_bytes(pack_shorten(SPEECH[:200], version))
    np.testing.assert_array_equal(read("a.wv1", hm=1024, bm="shorten"), SPEECH[:200])
    np.testing.assert_array_equal(read("a.wv1", from_=150), SPEECH[150:200])


def test_shorten_version_1_must_match_its_checksum():
    Path("a.wv1").write_bytes(pack_shorten(SPEECH[:200], 1).replace(b"sample_checksum", b"sample_whatever"))
    with pytest.raises(JanusError, match="version 1 is not built"):
        read("a.wv1")


def test_real_files(shared):
    folder = shared / "formats/audio"
    original = soundfile.read(folder / "orig.wav", dtype="int16")[0]
    for file in sorted(folder.iterdir()):
        if "shn" in file.name:
            decoded = soundfile.read(str(file).replace("_shn.sph", ".wav"), dtype="int16", always_2d=True)[0]
            np.testing.assert_array_equal(read(file, hm=1024, bm="shorten", ch_x=decoded.shape[1]), decoded[:, -1])
        elif "8k" in file.name:
            np.testing.assert_array_equal(read(file), soundfile.read(file, dtype="int16")[0])
        elif not file.name.startswith("123"):
            np.testing.assert_array_equal(read(file), original, file.name)


@given(st.sampled_from(["wav", "nist", "flac", "shorten"]), st.integers(0, 1300), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_reads_or_is_refused_by_name(kind, position, junk, in_header):
    if kind == "shorten":
        data = pack_shorten(SPEECH[:200], 2)
    else:
        soundfile.write(f"a.{kind}", SPEECH[:200], 16000)
        data = Path(f"a.{kind}").read_bytes()
    position %= 60 if in_header else len(data) - 8
    Path("bad").write_bytes(data[:position] + (junk + data[position + len(junk) :] if junk else b""))
    try:
        length = read("bad").sample_n
    except JanusError as error:
        assert str(error).startswith("bad: ") and "\n" not in str(error)
    else:
        assert junk and length < 1000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("empty.wav", "empty.wav: the file is empty"),
        ("text.wav", "not in a known audio format"),
        ("short.wav", "truncated: the header gives 140,000 bytes"),
        ("loud.wav", "between -1 and 1"),
        ("text.wav -hm 0", "not whole samples"),
        ("text.wav -hm 500", "no samples"),
        ("a.wav -hm KA", "not built"),
        ("a.wav -hm 1024", "not the size of this file's header"),
        ("a.wav -bm 10", "the header says 01"),
        ("a.wav -bm shorten", "not a SPHERE file packed by shorten"),
        ("a.wav -chX 2", "no channel 2"),
        ("a.wav -chN 2", "the file has 1"),
        ("a.wav -sr 8", "the header says 16 kHz"),
        ("a.wav -sr 16000", "in kHz"),
        ("a.wav -to 70000", "not a range within its 70000 samples"),
        ("a.wav -to 4.5s", "not a range"),
        ("a.wav -offset median", "did you mean mean"),
    ],
)
def test_mistakes_leave_the_feature(janus, words, message):
    soundfile.write("a.wav", SPEECH, 16000)
    soundfile.write("loud.wav", SPEECH.astype(float), 16000, "FLOAT")
    Path("empty.wav").touch()
    Path("text.wav").write_text("not audio")
    Path("short.wav").write_bytes(Path("a.wav").read_bytes()[:-10])
    janus.eval("FeatureSet fs; fs readADC A a.wav -to 4.4s")
    with pytest.raises(JanusError, match=message):
        janus.eval(f"fs readADC A {words}")
    np.testing.assert_array_equal(janus["fs:A"], SPEECH)

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rapidfuzz.distance import Levenshtein

import pyjanus
from pyjanus import JanusError
from pyjanus.system.recordings import Recording


def times(alignment):
    return np.array([(word.start, word.end) for word in alignment.spoken])


def test_an_alignment_has_the_texts_spellings_and_confidences(demo, system):
    said, other = demo.utterances[0], demo.utterances[9]
    text = " ".join(said.words).capitalize() + "!"
    alignment = system.align(said.file, text)
    assert alignment.text == text and [word.name for word in alignment.spoken] == said.words
    assert repr(alignment) == f'<Alignment of {said.key}: {len(said.words)} words: "{text}">'
    assert all(0 <= each.confidence <= 1 for each in alignment.words + alignment.phones)
    assert alignment.confidence > 0.7 > system.align(said.file, other.words).confidence
    alignment.show("picture.png")
    assert Path("picture.png").read_bytes().startswith(b"\x89PNG")


def test_samples_give_what_their_file_does(demo, system):
    said = demo.utterances[1]
    expected = system.align(said.file, said.words).phones
    floats, integers = (soundfile.read(said.file, dtype=kind)[0] for kind in ("float64", "int16"))
    for samples in floats, integers, np.column_stack([floats, floats]):
        assert system.align(samples, said.words).phones == expected
    assert system.transcribe(said.file).text == system.transcribe(floats).text
    system.save("again")
    for samples, message in [(integers * 1.0, "floats from -1 to 1"), (floats[None], "shape"), (floats[:0], "shape")]:
        with pytest.raises(JanusError, match=message):
            system.align(samples, said.words)
    with pytest.raises(JanusError, match="8 kHz"):
        system.align(floats, said.words, rate=8000)


@pytest.mark.parametrize(("flag", "heard"), [("-chX 2", 1), ("-chX 1", 0), ("-ch[format X] 2", 1)])
def test_a_description_that_picks_a_channel_gets_it(demo, system, flag, heard):
    pair = demo.utterances[:2]
    channels = [np.resize(np.pad(soundfile.read(each.file)[0], (0, 80000)), 80000) for each in pair]
    soundfile.write("both.wav", np.column_stack(channels), 16000)
    expected = times(system.align(channels[heard], pair[heard].words))
    description = system.hmm.amodel_set.senone_set.feature_set.description
    description.text = description.text.replace("$arg(ADCFILE)", f"$arg(ADCFILE) {flag}")
    np.testing.assert_allclose(times(system.align("both.wav", pair[heard].words)), expected)


def test_an_unknown_word_leaves_its_neighbours_in_place(demo, system):
    for said in demo.utterances[:8]:
        alignment = system.align(said.file, [said.words[0], "[laughter]", *said.words[2:]])
        assert alignment.unknown == ["[laughter]"] and alignment.spoken[1].confidence == 0
        np.testing.assert_allclose(times(alignment), times(system.align(said.file, said.words)), atol=0.1)
        assert [phone[3:5] for phone in alignment.phones if phone.name == "SPN"] == [alignment.spoken[1][3:5]]


def test_an_exact_text_keeps_a_word_that_fits_badly(demo, system):
    said = demo.utterances[0]
    text = [next(word for word in ("SEVEN", "FIVE") if word != said.words[0]), *said.words]
    assert system.align(said.file, text).unspoken == [(0, text[0])]
    alignment = system.align(said.file, text, exact=True)
    assert [word.name for word in alignment.spoken] == text and not alignment.untranscribed
    assert system.align(said.file, said.words, exact=True).words == system.align(said.file, said.words).words
    with pytest.raises(JanusError, match="too little sound"):
        system.align(said.file, said.words * 50, exact=True)


def test_a_quiet_recording_is_not_taken_for_digital_silence(demo, system):
    for said in demo.utterances[:4]:
        samples = soundfile.read(said.file)[0]
        quiet = system.aligner().front_end.hear(Recording.of_samples(samples / abs(samples).max() / 200, 16000))
        assert len(quiet.starts) > 0.95 * len(samples) / 160


def test_a_phone_that_the_system_lacks_is_named(demo, system, caplog):
    said, phones = demo.utterances[0], " ".join(list(system.hmm.dict.phones)[3:6])
    Path("lexicon").write_text(f"NOVEL {phones} QQQ\n")
    system.align(said.file, said.words, lexicon="lexicon")
    assert "lacks these phones, and aligns them as any speech: QQQ (in NOVEL)" in caplog.text


def test_unknown_words_are_listed_as_a_lexicon_would_have_them(demo, system):
    alignment = system.align(demo.utterances[0].file, '"Zoë," [laughter]. Zoë!')
    assert alignment.unknown == ["Zoë", "[laughter]"]


def test_a_rate_or_a_file_in_the_wrong_place_is_explained(demo, system):
    with pytest.raises(JanusError, match="as rate=16000"):
        system.transcribe(*soundfile.read(demo.utterances[0].file))
    with pytest.raises(JanusError, match="not a file"):
        system.align(demo.utterances[0].file, Path("talk.txt"))


@pytest.fixture(scope="module")
def joined(demo):
    parts = [soundfile.read(each.file)[0] for each in demo.utterances[:48]]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)]) / 16000


def test_a_long_recording_with_an_inexact_text(demo, system, joined):
    (samples, starts), text, expected = joined, [], []
    assert starts[-1] > 60
    for number, said in enumerate(demo.utterances[:48]):
        if number == 30:
            extra = list(enumerate(demo.utterances[60].words, len(text)))
            text += demo.utterances[60].words
        if number != 12:
            text += said.words
            expected += list(times(system.align(said.file, said.words)) + starts[number])
    alignment = system.align(samples, text)
    assert [word for _, word in alignment.unspoken] == [word for _, word in extra]
    assert alignment.untranscribed and all(starts[12] < each.start < starts[13] for each in alignment.untranscribed)
    assert (np.abs(times(alignment) - expected).max(axis=1) <= 0.1).mean() >= 0.98


def test_a_warp_is_applied_to_just_the_blocks_that_are_asked_for(system, joined):
    heard = system.aligner().front_end.hear(Recording.of_samples(joined[0], 16000))
    whole, cut = heard.part(0, heard.bounds[-1], 1.1).frames, heard.bounds[1]
    assert whole.shape == heard.utterance.frames.shape and not np.allclose(whole, heard.utterance.frames)
    heard.block.cache_clear()
    for first, stop in (5, cut), (cut - 5, cut + 5), (cut, cut + 9):
        assert np.array_equal(heard.part(first, stop, 1.1).frames, whole[first:stop])
    assert heard.block.cache_info().currsize == 2 < len(heard.bounds) - 1


def test_a_long_recording_is_transcribed(demo, system, joined):
    said = [word for each in demo.utterances[:48] for word in each.words]
    noise = np.random.default_rng(0).normal(0, 0.003, len(joined[0]))  # clean synthetic speech has no close rivals
    heard = system.transcribe(joined[0] + noise, nbest=3)
    assert Levenshtein.distance(heard.text.split(), said) < 0.1 * len(said)
    assert heard.alternatives[0] == heard.text and len(set(heard.alternatives)) == 3
    assert heard.spoken[-1].end > joined[1][-2]
    edges = {time for phone in heard.phones for time in (phone.start, phone.end)}
    assert all({word.start, word.end} <= edges and 0 <= word.confidence <= 1 for word in heard.spoken)


def test_another_language_model_brings_its_own_words(demo, system):
    said = demo.utterances[2]
    variants = [system.hmm.dict.variants(word) for word in said.words]
    Path("lexicon").write_text(
        "".join(f"whole {' '.join(p.name for v in variants for p in v[n].phones)}\n" for n in (0, -1))
    )
    Path("lm").write_text("\\data\\\nngram 1=4\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 WHOLE\n-1 absent\n\\end\\\n")
    assert system.transcribe(said.file, langmod="lm", lexicon="lexicon").text == "whole"
    assert system.transcribe(said.file).text.split() == said.words


def test_threads_get_what_one_thread_does(demo, system):
    def work(system, number):
        said = demo.utterances[number // 2]
        return system.transcribe(said.file) if number % 2 else system.align(said.file, ["x", *said.words[1:]])

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(work, [system] * 36, range(36)))
    alone = pyjanus.System.load(demo.folder)
    assert found == [work(alone, number) for number in range(36)]


def test_a_system_works_in_a_parallel_loop_and_after_pickling(demo, system):
    files = [each.file for each in demo.utterances[:2]]
    texts = pyjanus.parallel_map(lambda file: system.transcribe(file).text, files, jobs=1)
    assert texts == [pickle.loads(pickle.dumps(system)).transcribe(file).text for file in files]


def test_a_system_of_the_first_release_says_what_it_lacks():
    system = pyjanus.System.load(Path(__file__).parents[1] / "fixtures" / "training" / "system")
    with pytest.raises(JanusError, match="no language model; give an ARPA file as -langmod"):
        system.transcribe("frames.npy")

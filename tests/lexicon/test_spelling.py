from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.lexicon.spelling import Lexicon


def lexicon(text, **options):
    Path("lexicon").write_text(text, encoding="utf-8")
    return Lexicon("lexicon", **options)


WORDS = ["yes", "no", "o'clock", "'em", "mr.", "x-ray", "u", "s", "[noise]", "café", "3", "5", "noise"]


@pytest.mark.parametrize(
    ("transcript", "words"),
    [
        ("Yes, NO!", "YES NO"),
        ("“Yes” — (no)…", "YES NO"),
        ("O\u2019Clock. 'Em, 'yes'", "O'CLOCK 'EM YES"),
        ("Mr., x-ray; yes-no U.S. yes,x-ray", "MR. X-RAY YES NO U S YES X-RAY"),
        ("<s> [noise], <sil> yes(2) quiet </s>", "[NOISE] YES"),
        ("cafe\u0301", "CAFÉ"),
        ("[yes] <no> 3.5 $ & maybe?", "[YES] <NO> 3.5 $ & MAYBE"),
    ],
)
def test_transcripts_are_fitted_to_the_lexicon(transcript, words):
    assert lexicon("quiet sil\n" + "".join(f"{word} P\n" for word in WORDS)).words(transcript) == words.split()


@pytest.mark.parametrize(
    "text",
    [
        ";;; CMUdict\nTHE  DH AH0\nTHE(1)  DH AH1\nTHE(2)  DH IY0\n{BRACE  B\n}BRACE  B\n",
        "\ufeffthe\tDH AH0 # a note\r\n\r\nthe(2)\tDH IY0  ",
        "the 1.0 DH AH\nthe 0.25 DH IY\n",
        "the 1 DH AH\nthe 2e-05 DH IY\n",
        "the 0.99 0.04 1.25 1.0 DH AH\nthe DH IY\n",
        "{$} SIL\n{THE} {{DH WB} {AH WB}}\nTHE(2) {DH IY}\n",
    ],
)
def test_kinds_of_lexicon(text):
    assert lexicon(text).pronunciations("THE") == [("DH", "AH"), ("DH", "IY")]


def test_numbered_phones_are_no_probabilities():
    assert lexicon("ONE 12 7 3\nA 1\n").pronunciations("ONE") == [("12", "7", "3")]


def test_a_full_stop_makes_another_word_only_if_it_sounds_different():
    assert lexicon("a AH\na EY\na. EY\nno N OW\nno. N AH M B ER").words("a. no.") == ["A", "NO."]


def test_stress_tones_and_phone_case():
    assert lexicon("a AH0", keep_stress=True).phones == {"AH0", "SIL"}
    assert lexicon("ma m a1\nda d a4").phones == {"m", "d", "a1", "a4", "SIL"}
    assert lexicon("x s S @ 2").pronunciations("X") == [("s", "S", "schwa", "2")]
    assert lexicon("y 1 n\nn n 1").pronunciations("Y") == [("1", "n")]


def test_phone_labels():
    found = lexicon("x AH0 s S")
    labels = {"ah1": "AH", "AH0_B": "AH", "s": "s", "S": "S", "h#": "SIL", "sil_S": "SIL", "zh": None}
    assert {label: found.phone(label) for label in labels} == labels


def test_a_word_list_is_not_a_lexicon():
    with pytest.raises(JanusError, match="lexicon: not a lexicon"):
        lexicon("yes\nno\n")


@given(st.text("ab{}()1.'\" \n#;\\", max_size=30), st.text("ab{}()1.,'-[] ", max_size=12))
def test_any_text_gives_words_or_a_message(text, transcript):
    try:
        found = lexicon("z Z\n" + text)
    except JanusError as error:
        assert str(error).startswith("lexicon:")
    else:
        assert all(word and word == word.upper() for word in found.words(transcript))
        assert all(phone.split() == [phone] for phone in found.phones)


def test_a_variant_may_have_any_suffix_that_a_dictionary_takes():
    found = lexicon("READ {R IY D}\nREAD(PAST) {R EH D}\n")
    assert found.pronunciations("READ") == [("R", "IY", "D"), ("R", "EH", "D")]
    assert found.words("read read(past)") == ["READ", "READ(PAST)"]

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.lexicon_files import read_lexicon, write_lexicon
from pyjanus.lexicon.phones import Phones, Tags
from pyjanus.lexicon.spelling import Lexicon
from tests.corpora import put


def lexicon(text, **options):
    Path("lexicon").write_text(text, encoding="utf-8")
    return read_lexicon("lexicon", **options)


def fitted(found, text):
    return [word.word for word in found.fit(text.split())]


def contents(found):
    return {word: [" ".join(each) for each in found.pronunciations(word)] for word in found if word != "<unk>"}


WORDS = ["yes", "no", "o'clock", "'em", "mr.", "x-ray", "u", "s", "[noise]", "café", "3", "5", "noise"]


@pytest.mark.parametrize(
    ("transcript", "words"),
    [
        ("Yes, NO!", "yes no"),
        ("“Yes” — (no)…", "yes no"),
        ("O\u2019Clock. 'Em, 'yes'", "o'clock 'em yes"),
        ("Mr., x-ray; yes-no U.S. yes,x-ray", "mr. x-ray yes no u s yes x-ray"),
        ("<s> [noise], <sil> yes(2) quiet </s>", "[noise] yes quiet"),
        ("cafe\u0301", "café"),
        ("[yes] <no> 3.5 $ & Maybe?", "[yes] <no> 3.5 $_ & Maybe"),
        ("-5 .5 (-.5), \u20135 5. (5) 3/5", "-5 .5 -.5 \u20135 5 5 3/5"),
    ],
)
def test_transcripts_are_fitted_to_the_lexicon(transcript, words):
    assert fitted(lexicon("quiet sil\n" + "".join(f"{word} P\n" for word in WORDS)), transcript) == words.split()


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
    found = lexicon(text)
    assert found.pronunciations(found.find("THE")) == [("DH", "AH"), ("DH", "IY")]


def test_numbered_phones_are_no_probabilities():
    assert lexicon("ONE 12 7 3\nA 1\n").pronunciations("ONE") == [("12", "7", "3")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Ktb K t b\nktb k t b\nBuße b u: s\nBusse b U s",
            {"Ktb": ["K t b"], "ktb": ["k t b"], "Buße": ["b u: s"], "Busse": ["b U s"]},
        ),
        (
            "UP [UP] ah p\nGO [] 0.5 g ow\nLA [L A] l ey\n[hm] [hm]",
            {"UP": ["ah p"], "GO": ["g ow"], "LA": ["l ey"], "[hm]": ["[hm]"]},
        ),
        ("up\t1\t0.2\t1.0\t2\tAH P\ngo\tG OW\nto 1 T UW", {"up": ["AH P"], "go": ["G OW"], "to": ["T UW"]}),
        ("up 25 AH P\ngo 3 G OW", {"up": ["AH P"], "go": ["G OW"]}),
        ("up 1 0.5 1 p\nmy m 1\noff 9 f", {"up": ["1 p"], "my": ["m 1"], "off": ["9 f"]}),
        (
            "san\tS AE N\nsan jose\tS AE N OW\ngo G OW\t# a verb",
            {"san": ["S AE N"], "san_jose": ["S AE N OW"], "go": ["G OW"]},
        ),
        (
            "up V p\nupup V p # V p\npup p V . p #1\npa p V # old name",
            {"up": ["V p"], "upup": ["V p V p"], "pup": ["p V p"], "pa": ["p V"]},
        ),
        ("# some words\n# P AW N\npound P AW N D\n; notes here", {"#": ["P AW N"], "pound": ["P AW N D"]}),
        ("up\xa0AH\xa0P\nup(2)\u3000AA P", {"up": ["AH P", "AA P"]}),
        ("up\t/ʌ p/\ngo [g o]\na /ə/", {"up": ["ʌ p"], "go": ["g o"], "a": ["ə"]}),
        ("at { t\nhus h }\natu { t }", {"at": ["{ t"], "hus": ["h }"], "atu": ["{ t }"]}),
        ("one one\ntwo w_two", {"one": ["one"], "two": ["w_two"]}),
        ("<UNK> spn\n<unk> oov\nSIL S IH L", {"<UNK>": ["SPN"], "SIL_": ["S IH L"]}),
    ],
)
def test_nothing_is_misread_or_lost_in_a_saved_copy(text, expected):
    found = lexicon(text)
    assert contents(found) == expected and found.pronunciations("<unk>") == [("SPN",)]
    write_lexicon("copy", found.entries(found))
    dictionary = Dictionary(Phones(sorted(found.phones)), Tags())
    dictionary.read("copy")
    assert contents(Lexicon.of(dictionary)) == contents(read_lexicon("copy")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("go G OW\nup\t/ʌp/, /əp/\nto T UW", "lexicon:2: .*put blanks between the phones"),
        ("three θɹi\ntwo tu", "lexicon:1: .*put blanks between the phones"),
        ("no noʊ\ntwo tu", "lexicon:1: .*put blanks between the phones"),
        ("hello ni hao # shi jie", "lexicon:1: cannot tell"),
        ("san S AE N\nsan jose S AE N OW", 'lexicon:2: "jose" would be a phone of san'),
        ("go G OW 0.5", '"0.5" would be a phone'),
        ("go\tG OW\t17", 'the phones of go are "G OW" or "17"'),
        ("go\tverb\tG OW", 'the phones of go are "verb" or "G OW"'),
        ("to\tT UW\tT AH", "give each pronunciation a line"),
        ("to T UW, T AH", '"UW," would be a phone'),
        ("go : G OW\nto : T UW", '":" would be a phone'),
        ("go G\u200b OW", "would be a phone of go"),
        ("to T UW\ngo to G OW T UW", 'lexicon:2: "to" would be a phone of go'),
        ("up\t/ʌ p/, /ə p/", "would be a phone"),
        ("teapot t i: # p Q t", "lexicon:1: cannot tell whether .* is a comment or more phones"),
        ("go G OW\nto T UW\ntogo T UW\tG OW", "lexicon:3: cannot tell"),
    ],
)
def test_doubtful_lexicons_are_refused(text, message):
    with pytest.raises(JanusError, match=message):
        lexicon(text)


def test_a_token_that_the_lexicon_has_is_that_word():
    text = "up - up / a. . sil a"
    assert fitted(lexicon("up AH P\n- M AY\n/ OW V\n. D AA\nsil S IH L\na EY\na. EY"), text) == text.split()
    assert fitted(lexicon("up AH P\n/ OW V"), "up/up up-up") == ["up/up", "up", "up"]
    assert fitted(lexicon("SIL S IH L"), "SIL sil <sil>") == ["SIL_", "SIL_"]


def test_letter_case_is_fitted_only_where_one_word_fits():
    found = lexicon("Ktb K t b\nktb k t b\nBuße b u: s\nBusse b U s\nFuß f u: s")
    assert [word.entry for word in found.fit(["ktb", "KTB", "BUSSE", "buße", "FUSS"])] == [
        "ktb",
        "<unk>",
        "Busse",
        "Buße",
        "Fuß",
    ]


def test_words_keep_their_tokens():
    assert lexicon("yes Y\nno N\nsan jose\tS AE").fit(["“Yes", "—", "YES/no,", "San", "Jose,", "Bob!"]) == [
        (0, "“Yes", "yes", True),
        (2, "YES", "yes", True),
        (2, "no", "no", True),
        (3, "San Jose,", "san_jose", True),
        (5, "Bob!", "Bob", False),
    ]


def test_a_further_lexicon_adds_only_new_words():
    own = lexicon("THE DH AH\npolish P AA")
    both = own.extended(lexicon("the DH IY\npolish P AA\nPolish P OW\ncat K AE T"))
    assert fitted(both, "the polish Polish CAT") == ["THE", "polish", "Polish", "cat"]


def test_stress_tones_and_phone_case():
    assert lexicon("a AH0", keep_stress=True).phones == {"AH0", "SIL", "SPN"}
    assert lexicon("ma m a1\nda d a4").phones == {"m", "d", "a1", "a4", "SIL", "SPN"}
    assert lexicon("x s S @ 2").pronunciations("x") == [("s", "S", "schwa", "2")]
    assert lexicon("y 1 n\nn n 1").pronunciations("y") == [("1", "n")]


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
        assert all(word.word and word.is_known == (word.word in found) for word in found.fit(transcript.split()))
        assert all(phone.split() == [phone] for phone in found.phones)


def test_a_variant_may_have_any_suffix_that_a_dictionary_takes():
    found = lexicon("READ {R IY D}\nREAD(PAST) {R EH D}\n")
    assert found.pronunciations("READ") == [("R", "IY", "D"), ("R", "EH", "D")]
    assert fitted(found, "read read(past)") == ["READ", "READ(PAST)"]


def test_no_word_is_lost_to_a_comment_sign_or_an_odd_line_end():
    put("lexicon", "## a header\n;;; no phones here\nsing S IH NG\u2028is IH Z\n##ing IH NG\n")
    assert list(read_lexicon("lexicon")) == ["sing", "is", "##ing", "<unk>"]


def test_a_few_pronunciations_without_blanks_are_named(caplog):
    put("lexicon", "go g o\nto t u\nno n o\ncat kat\n")
    read_lexicon("lexicon")
    assert "lexicon:4" in caplog.text and "cat (kat)" in caplog.text

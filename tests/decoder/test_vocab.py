from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError, Vocab


def variants(vocab):
    return {entry.variant: entry.role.name for entry in vocab.entries()}


def test_the_dictionarys_words_with_their_variants_marks_and_fillers(lexicon):
    lexicon.eval("vocab; voc:UM configure -fTag 1")
    assert lexicon["voc"].spoken == ["ONE", "TWO", "O'CLOCK", "ÉTÉ"]
    assert variants(lexicon["voc"]) == {
        "(": "START",
        ")": "END",
        "$": "SILENCE",
        "UM": "FILLER",
        "+BREATH+": "FILLER",
        **dict.fromkeys(["ONE", "ONE(2)", "TWO", "O'CLOCK", "ÉTÉ"], "WORD"),
    }
    assert lexicon.eval("voc clean {( ONE(2) $ UM SIL +BREATH+ OTHER )}") == "ONE OTHER"


def test_a_file_chooses_words_and_fillers(lexicon, caplog):
    Path("vocab").write_bytes(
        "\ufeff; a remark\r\n(\r\n{$}\r\n\r\nONE(2)\t\r\nONE\r\nUM 1\r\n+BREATH+ 0\r\nSIX".encode()
    )
    lexicon.eval("vocab vocab")
    assert lexicon["voc"].spoken == ["ONE", "+BREATH+"]
    assert {"ONE", "ONE(2)", "UM"} < set(variants(lexicon["voc"]))
    assert "left out 1 words that have no pronunciation: SIX" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one\ntwo\nUM\n", 'only 1 of the 3 words of vocab are in dict .not "one".*2 differ only in letter case'),
        ("A\nB\nC\nD\nONE\n", "only 1 of the 5 words of vocab are in dict"),
        ("TWO\n{ONE A\n", "vocab:2: unmatched open brace"),
        ("(\n)\n", "vocab: it lists no words"),
        ("", "vocab: the file is empty"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(lexicon, text, message):
    Path("good").write_text("ÉTÉ\nUM\n", "utf-8")
    Path("vocab").write_text(text.replace("UM", "UM 1"))
    lexicon.eval("vocab good")
    with pytest.raises(JanusError, match=message):
        lexicon.eval("voc read vocab")
    assert lexicon["voc"].spoken == list(lexicon["voc"]) == ["ÉTÉ", "UM"]


@pytest.mark.parametrize(("lacking", "silence"), [("( ) $", "SIL"), ("( ) $ SIL", "$")])
def test_silence_and_marks_fall_back_on_sil(lexicon, lacking, silence):
    lexicon.eval(f"foreach word {{{lacking}}} {{ dict delete $word }}; vocab")
    found = {(entry.variant, *map(str, entry.phones)) for entry in lexicon["voc"].entries()}
    assert {("(", "SIL"), (")", "SIL"), (silence, "SIL")} < found


def test_another_word_for_silence_and_a_word_without_phones(lexicon, caplog):
    lexicon.eval("dict add NOTHING {}; vocab -silenceWord UM")
    assert variants(lexicon["voc"])["UM"] == "SILENCE"
    assert "NOTHING" not in lexicon["voc"] and "NOTHING" in caplog.text
    with pytest.raises(JanusError, match="word TWO is used by voc"):
        lexicon.eval("dict delete TWO")


def test_what_is_written_reads_back(lexicon):
    dictionary, models = lexicon["dict"], lexicon["amo"]

    @given(st.dictionaries(st.text('ab;#{}"\\[]é$', min_size=2, max_size=4), st.booleans(), min_size=1))
    def check(words):
        vocab = Vocab(dictionary=dictionary, acoustic_model=models)
        for word, filler in words.items():
            if word not in dictionary:
                dictionary.add(word, ["A"])
            vocab.add(word, f_tag=filler)
        vocab.write("copy")
        assert Vocab("copy", dictionary=dictionary, acoustic_model=models) == vocab

    check()


@pytest.mark.parametrize(
    ("text", "searched"),
    [
        ("{ONE} {A}\nTWO {B\n;x\n", "ONE ONE(2) TWO"),
        ("ONE\nTWO\nTWO(2)\n", "ONE TWO TWO(2)"),
        ("ONE(2) anything\nTWO\n", "ONE(2) TWO"),
        ("; a remark\n;SEMI 1\nONE 40\nTWO 1\n", ";SEMI ONE ONE(2) TWO"),
    ],
)
def test_only_a_lines_first_word_counts_and_listing_a_variant_excludes_the_others(lexicon, caplog, text, searched):
    Path("vocab").write_text(text)
    lexicon.eval("dict add {;SEMI} A" + "; dict add TWO(2) A" * ("(2)" in text) + "; vocab vocab; voc write copy")
    for file in "vocab", "copy":
        found = variants(Vocab(file, dictionary=lexicon["dict"], acoustic_model=lexicon["amo"]))
        assert [variant for variant, role in found.items() if role == "WORD"] == searched.split()
    assert not caplog.text


def test_a_dictionary_is_a_vocabulary_and_a_second_file_has_fillers(lexicon):
    Path("fillers").write_text("UM\n$\n")
    lexicon.eval("dict write words; vocab words fillers; Vocab all -dictionary dict -acousticModel amo")
    assert variants(lexicon["voc"]) == variants(lexicon["all"]) | {"UM": "FILLER"}


def test_a_plain_list_of_words_serves_a_language_model_but_no_search(janus):
    Path("vocab").write_text("(\n)\n$\nRED\nRED(2)\nGREEN\n+UM+\n")
    janus.eval("[Vocab voc vocab] add BLUE; [Lm lm voc] estimate {{RED(2) +UM+ GREEN}}")
    assert janus["lm"].model.words == ["<s>", "</s>", "RED", "GREEN", "BLUE"]
    with pytest.raises(JanusError, match="voc is only a list of words"):
        janus.eval("Search s voc lm")

import gzip
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.files import text as text_files
from pyjanus.language.arpa import read_arpa, write_arpa
from tests.decoder.reference import arpa_text, random_table, table_cost

SMALL = """\\data\\
ngram 1=4
ngram 2=3

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 é -0.25
-0.75 O'CLOCK

\\2-grams:
-0.1 <s> é
-0.2 é O'CLOCK
-0.3 O'CLOCK </s>

\\end\\
"""


def read(text, name="model.arpa"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_arpa(name)


def costs_along(model, words):
    history, costs = 0, []
    for word in words:
        cost, history = model.follow(history, model.numbers[word])
        costs.append(cost)
    return costs


def written(model):
    write_arpa("copy.arpa", model)
    return Path("copy.arpa").read_text()


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_any_order_follows_the_back_off_rule_and_survives_writing(seed, order):
    table = random_table(seed, ["a", "b"], order)
    model = read(arpa_text(table))
    again = read(written(model))
    for words in itertools.product("ab", repeat=4):
        sentence = ("<s>", *words, "</s>")
        expected = [table_cost(table, sentence[: end + 1]) for end in range(len(sentence))]
        assert costs_along(model, sentence) == pytest.approx(expected, abs=1e-4)
        assert costs_along(again, sentence) == costs_along(model, sentence)
        numbers = [model.numbers[word] for word in sentence]
        costs = model.costs(np.array([*numbers, -1, *numbers[2:]]))
        assert costs[:6] == pytest.approx(expected, abs=1e-4)
        assert costs[7:] == pytest.approx([table_cost(table, sentence[2:end]) for end in range(3, 7)], abs=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: text.replace(" ", " \t").replace("\n", " \n\n  "),
        lambda text: text.replace("-0.2 ", "; a remark\n# another\n-2E-1 ").replace("1=4", "1 = 4"),
        lambda text: "It starts with \\data\\ thus:\n\\data\\\nngram 1=n\n\\1-grams:\np w\n\\end\\\n" + text + "bye",
        lambda text: text.replace("2=3", "2=3\nngram 3=0").replace("-99", "-inf"),
    ],
)
def test_untidy_files_read_like_clean_ones(change):
    assert written(read(change(SMALL))) == written(read(SMALL))


def test_gzip_and_small_blocks(monkeypatch):
    expected = written(read(SMALL))
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 3)
    assert written(read(gzip.compress(SMALL.encode()), "model.gz")) == expected
    with pytest.raises(JanusError, match="arpa:14: the word"):
        read(SMALL.replace("CLOCK </s>", "CLOCK x"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SMALL, "", r"not an ARPA language model: it has no line \\data"),
        ("\\end\\", "", "truncated"),
        ("2=3", "2=4", "arpa:16: the header promises 4 2-grams but there are 3"),
        ("2=3", "2=99999999999", "arpa:3: a language model can have at most"),
        ("ngram 2=3", "", r"arpa:11: .*\\end\\ should come here"),
        ("ngram 2", "ngram 3", 'arpa:3: expected "ngram 2=COUNT"'),
        ("-0.2 é", "-0.2", "arpa:13: expected a log probability, a 2-gram"),
        ("-0.2 é", "-0,2 é", 'arpa:13: expected a log probability .* but got "-0,2"'),
        ("-0.2 é", "0.2 é", 'arpa:13: .*"0.2"'),
        ("-0.25", "nan", "arpa:8: expected a back-off weight"),
        ("-0.2 é", "-0.2 E", 'arpa:13: the word "E" is not among the 1-grams'),
        ("O'CLOCK </s>", "<s> é", 'the n-gram "<s> é" is listed twice'),
        ("-1 </s>", "-1 </s>\n-1 é", "promises 4 1-grams but there are 5"),
    ],
)
def test_faults_are_named(old, new, message):
    with pytest.raises(JanusError, match=message):
        read(SMALL.replace(old, new))


@given(st.integers(0, len(SMALL)), st.integers(0, 12), st.text("\\-1. \n\tsé=", max_size=4))
def test_damage_gives_a_model_or_a_message_with_the_file(start, length, patch):
    try:
        assert read(SMALL[:start] + patch + SMALL[start + length :]).counts == [4, 3]
    except JanusError as error:
        assert str(error).startswith("model.arpa") and "\n" not in str(error)


@pytest.mark.parametrize(
    ("file", "sentence", "expected"),
    [
        ("formats/arpa/kaldi_missing_backoffs.arpa", "a b", 1.3049 + 0.34958 + 0.2394),
        ("formats/arpa/kaldi_unused_backoffs.arpa", "b b b", 2.5 + 2 * 3.456783 + 0.03333 + 4.333333),
        ("an4/prepare/langmod.flat", "A B", 3 * 2.0253),
    ],
)
def test_real_files_score_as_their_lines_say(shared, file, sentence, expected):
    costs = costs_along(read_arpa(shared / file), ["<s>", *sentence.split(), "</s>"])
    assert sum(costs[1:]) == pytest.approx(expected)


def test_real_trigrams_load(shared):
    assert read_arpa(shared / "formats/arpa/100.lm.gz").counts == [400, 1082, 1307]
    assert read_arpa(shared / "formats/arpa/turtle.lm").counts == [91, 212, 177]


@pytest.mark.parametrize("mark", ["iARPA", "qARPA 1 256"])
def test_irstlm_s_own_formats_are_refused_by_name(mark):
    body = "\n\\data\\\nngram 1=3\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 iARPA\n\n\\end\\\n"
    Path("lm").write_text(f"converted from {mark}\n{body}")
    assert "iARPA" in read_arpa("lm").words
    Path("lm").write_text(f"{mark}\n{body}")
    with pytest.raises(JanusError, match=f"lm: this is IRSTLM's {mark[:5]} format.*compile-lm"):
        read_arpa("lm")

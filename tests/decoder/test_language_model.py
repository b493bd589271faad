import math
import random
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError, Lm
from tests.decoder.reference import arpa_text

WORDS = ["ONE", "TWO", "O'CLOCK", "ÉTÉ", "UM"]


def write_unigrams(*words):
    Path("arpa").write_text(arpa_text({(word,): (1.0, 0) for word in words}), "utf-8")


def test_an_estimate_sums_to_one_after_every_word_and_reads_back(lexicon):
    lexicon.eval("vocab")
    lm = Lm(lexicon["voc"])

    @given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join), min_size=1, max_size=20))
    def check(transcripts):
        lm.estimate(transcripts)
        lm.write("arpa")
        model = Lm(lexicon["voc"], "arpa").model
        assert model.words == ["<s>", "</s>", *WORDS] and (model.cost == lm.model.cost).all()
        for history in range(len(model.backoff)):
            shares = [10 ** -model.follow(history, word)[0] for word in range(1, len(model.words))]
            assert sum(shares) == pytest.approx(1, abs=1e-5) and min(shares) > 1e-6

    check()


def test_an_estimate_by_hand(lexicon, caplog):
    lexicon.eval("vocab; [Lm lm voc] estimate {{( ONE(2) +BREATH+ TWO )} {ONE TWO} {TWO SIX}}")
    # Three bigrams were seen twice and one once, so the discount is 2 / (2 + 2 * 4). SIX breaks the chain.
    one, two, end = 1.5 / 8, 2.5 / 8, 2.5 / 8
    expected = (1.8 + 0.4 * one) / 3 * (1.8 + 0.2 * two) / 2 * (1.8 + 0.2 * end) / 2
    assert float(lexicon.eval("lm score {ONE TWO}")) == pytest.approx(-math.log10(expected), rel=1e-5)
    assert lexicon["lm"].perplexity(["ONE $ TWO"]) == pytest.approx(expected ** (-1 / 3), rel=1e-5)
    assert lexicon.eval("lm configure -ngramN") == "7 4" and "SIX" in caplog.text


def test_perplexity_takes_each_sentence_alone(lexicon):
    unigrams = "".join(f"-1 {word} -0.1\n" for word in ["<s>", "</s>", *WORDS])
    longer = "\\2-grams:\n0 </s> <s> -0.5\n-0.3 <s> ONE\n\\3-grams:\n-2 </s> <s> ONE\n"
    counts = f"ngram 1={len(WORDS) + 2}\nngram 2=2\nngram 3=1\n"
    Path("arpa").write_text(f"\\data\\\n{counts}\\1-grams:\n{unigrams}{longer}\\end\\\n")
    lexicon.eval("vocab; Lm lm voc arpa")
    lm, sentences = lexicon["lm"], ["TWO", "ONE", "TWO"]
    assert lm.perplexity(sentences) == pytest.approx(10 ** (sum(map(lm.score, sentences)) / 6))


def test_without_a_file_all_words_are_equally_likely(lexicon):
    lexicon.eval("vocab; Lm configure -penalty 3; Lm lm voc -weight 12")
    assert (lexicon["lm"].weight, lexicon["lm"].penalty) == (12, 3)
    assert lexicon["lm"].perplexity(["ONE TWO", "UM"]) == pytest.approx(6)
    lexicon.eval("voc:UM configure -fTag 1")
    assert lexicon["lm"].perplexity(["ONE TWO", "UM"]) == pytest.approx(5)


def test_words_that_the_model_lacks_share_unk_or_are_left_out(lexicon, caplog):
    write_unigrams("<S>", "</S>", "<UNK>", *WORDS[:3])
    lexicon.eval("vocab; Lm lm voc arpa")
    assert lexicon["lm"].score("UM") == pytest.approx(2 + math.log10(2))
    write_unigrams("<s>", "</s>", *WORDS[:4])
    lexicon.eval("lm read arpa")
    assert "UM" not in lexicon["lm"].predicted()
    assert caplog.text.count("lacks 1 words of the vocabulary, which cannot be recognised: UM") == 1
    with pytest.raises(JanusError, match='"UM" is not in the language model'):
        lexicon.eval("lm score UM")


@pytest.mark.parametrize(
    ("words", "command", "message"),
    [
        (
            ["</s>", "<unk>", *map(str.lower, WORDS)],
            "read arpa",
            "only 0 of the 5 words of voc are in arpa.*letter case",
        ),
        (["</s>", "ONE", *"abcdefgh"], "read arpa", "only 1 of the 5 words"),
        (WORDS, "read arpa", "arpa: </s> is not among the 1-grams"),
        (WORDS, "estimate {{one two} {two UM}}", "only 1 of the 3 words of the transcripts.*letter case"),
        (WORDS, "estimate {{ONE TWO}} -order 0", "-order must be from 1"),
        (WORDS, "estimate {{ONE TWO}} -file arpa", "either a list of transcripts or -file"),
        (WORDS, "estimate -file arpa -order 30", "-order must be from 1"),
        (WORDS, "estimate {{} $}", "the transcripts have no words"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_and_the_old_one_stays(lexicon, words, command, message):
    write_unigrams(*words)
    lexicon.eval("vocab; [Lm lm voc] estimate {{ONE TWO}}")
    before = lexicon["lm"].model
    with pytest.raises(JanusError, match=message):
        lexicon.eval(f"lm {command}")
    assert lexicon["lm"].model is before


def test_kaldi_gives_a_written_model_the_same_probability(lexicon, kaldi):
    lexicon.eval("vocab; [Lm lm voc] estimate {{ONE TWO} {TWO ONE TWO} {UM}}; lm write arpa")
    kaldi("arpa2fst", "--write-symbol-table=words", "--keep-symbols=false", "arpa", "G.fst")
    sentence = ["<s>", "ONE", "TWO", "UM", "O'CLOCK", "</s>"]
    Path("text").write_text("".join(f"{k} {k + 1} {word}\n" for k, word in enumerate(sentence)) + "6\n")
    kaldi("fstcompile", "--acceptor", "--isymbols=words", "text", "text.fst")
    kaldi("fstcompose", "text.fst", "G.fst", "both.fst")
    cost = float(kaldi("fstshortestdistance", "--reverse", "both.fst").split()[1])
    assert lexicon["lm"].score(sentence[1:-1]) == pytest.approx(cost / math.log(10), rel=1e-5)


def test_a_text_file_is_not_tcl_and_may_have_marks_and_other_words(lexicon, caplog):
    Path("text").write_bytes('\ufeff<s> ONE "TWO {UM </s>\r\n\r\nTWO ONE ÉTÉ\r\n'.encode())
    lexicon.eval(
        "vocab; [Lm lm voc] estimate -file text -order 3; [Lm other voc] estimate {{ONE X Y} {TWO ONE ÉTÉ}} -order 3"
    )
    assert lexicon["lm"].order == 3 and (lexicon["lm"].model.cost == lexicon["other"].model.cost).all()
    assert lexicon["lm"].perplexity(file="text") == lexicon["lm"].perplexity(["ONE X Y", "TWO ONE ÉTÉ"])
    assert "left out 2 words that the language model lacks: X Y" in caplog.text


@pytest.mark.parametrize("order", [2, 3, 4])
def test_irstlm_finds_the_same_perplexity_and_estimates_no_better(lexicon, order):
    programs = Path("/usr/lib/irstlm/bin")
    if not programs.is_dir():
        pytest.skip("Debian's irstlm is not installed")

    def irstlm(program, *arguments):
        result = subprocess.run([programs / program, *arguments], capture_output=True, text=True, errors="replace")
        return float(re.search(r"\bPP=([\d.]+)", result.stdout + result.stderr)[1])

    rng = random.Random(0)
    steps = [[int(rng.paretovariate(0.7)) for _ in range(8)] for _ in range(2300)]
    walks = [[f"W{sum(each[max(0, k - 2) : k + 1]) % 400}" for k in range(8)] for each in steps]
    words = {word for walk in walks[:2000] for word in walk}
    for file, part in ("train", walks[:2000]), ("test", filter(words.issuperset, walks[2000:])):
        Path(file).write_text("".join(f"<s> {' '.join(walk)} </s>\n" for walk in part))
    lexicon.eval(f"foreach word {{{' '.join(sorted(words))}}} {{ dict add $word A }}; vocab; Lm lm voc")
    ours = float(lexicon.eval(f"lm estimate -file train -order {order}; lm write arpa; lm perplexity -file test"))
    assert irstlm("compile-lm", "arpa", "--eval=test") == pytest.approx(ours, abs=0.01)
    # Its Kneser-Ney refuses the counts of so regular a text, so the peer is its interpolated absolute discounting.
    assert ours < irstlm("tlm", "-tr=train", f"-n={order}", "-lm=sb", "-ps=no", "-te=test")

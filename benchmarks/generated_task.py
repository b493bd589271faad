"""A recognition task of any size, made up from a seed: triphone models, a dictionary, a trigram and utterances."""

from pathlib import Path

import numpy as np

from pyjanus import Interpreter
from pyjanus.language.arpa import write_arpa
from pyjanus.language.ngrams import END, NEVER, START, NGrams, Section
from pyjanus.lexicon.phones import EDGE

DIM = 39
PHONES = [f"P{number}" for number in range(40)]
CLASSES = 4
"""A state has a model for each class of left neighbour and each class of right neighbour."""
SENTENCE_WORDS = 12
DISCOUNT = 0.75

LOAD = """
[Phones phones] read phones
[PhonesSet phonesSet] read phonesSet
Tags tags
[FeatureSet fs] setDesc {$fes read FEAT $arg(utt).npy}
[Dictionary dict phones tags] read dict
[CodebookSet cbs fs] read codebooks
[DistribSet dss cbs] read distributions
[Tree dst phones phonesSet tags dss] read tree
SenoneSet sns [DistribStream stream dss dst]
[TmSet tms] add any {{0 0.4} {1 1.1}}
[TopoSet tps sns tms] add three {ROOT-b ROOT-m ROOT-e} {any any any}
[Tree ttree phones phonesSet tags tps] add ROOT {} - - - three
AModelSet amo ttree ROOT
"""
"""Tcl that loads the descriptions from the working directory; `cbs load weights` completes the models."""


def generate(words: int, sentences: int, utterances: int, gaussians: int = 8, noise: float = 1.0) -> None:
    """Write the task to the working directory. Its file `text` has a line "utterance word ..." for each utterance."""
    rng = np.random.default_rng(0)
    names = [f"W{rank}" for rank in range(words)]
    _write_descriptions(rng, names, gaussians)
    text = _sample_text(rng, words, sentences + utterances)
    write_arpa("langmod", _trigram(names, text[utterances:]))
    with Interpreter() as janus:
        janus.eval(LOAD)
        centres = {phone: rng.normal(0, 0.45, DIM) + rng.normal(0, 0.3, (3, DIM)) for phone in [*PHONES, "SIL"]}
        for name, codebook in janus["cbs"].items():
            phone, segment, *_ = name.split("-")
            centre = centres[phone]["bme".index(segment)] + rng.normal(0, 0.25, DIM)
            codebook.means = centre + rng.normal(0, 0.3, (gaussians, DIM))
        janus.eval("cbs save weights")
        transcripts = {f"u{index}": [names[word] for word in row] for index, row in enumerate(text[:utterances])}
        for key, transcript in transcripts.items():
            np.save(key, _speak(rng, janus, transcript, noise))
    _write("text", [f"{key} {' '.join(transcript)}" for key, transcript in transcripts.items()])


def _write(file: str, lines: list[str]) -> None:
    Path(file).write_text("\n".join(lines) + "\n")


def _write_descriptions(rng: np.random.Generator, names: list[str], gaussians: int) -> None:
    _write("phones", ["SIL", *PHONES])
    _write("phonesSet", [f"C{k} {' '.join(PHONES[k::CLASSES])}" for k in range(CLASSES)])
    shares = 1 / np.arange(5, 5 + len(PHONES))
    entries = ["( SIL", ") SIL", "$ SIL"]
    for rank, name in enumerate(names):
        # Frequent words are short, and one word in ten has a variant.
        length = 1 + (rank > 30) + rng.poisson(0.5 * np.log(rank + 2))
        phones = [PHONES[k] for k in rng.choice(len(PHONES), length, p=shares / shares.sum())]
        entries.append(f"{name} {{{' '.join(phones)}}}")
        if rank % 10 == 0:
            phones[rng.integers(length)] = rng.choice(PHONES)
            entries.append(f"{name}(2) {{{' '.join(phones)}}}")
    _write("dict", entries)
    nodes, models = [], []

    def chain(root: str, questions: list[str], targets: list[str]) -> None:
        """Ask each question in turn. The last target is for when none holds."""
        asking = [root, *(f"{root}?{k}" for k in range(1, len(questions))), targets[-1]]
        nodes.extend(f"{asking[k]} {ask} {asking[k + 1]} {targets[k]} - -" for k, ask in enumerate(questions))

    for segment in "bme":
        roots = [f"{phone}-{segment}" for phone in [*PHONES, "SIL"]]
        chain(f"ROOT-{segment}", [f"0={phone}" for phone in PHONES], roots)
        for root in roots[:-1]:
            chain(root, [f"-1=C{k}" for k in range(CLASSES - 1)], lefts := [f"{root}-{k}" for k in range(CLASSES)])
            for left in lefts:
                chain(left, [f"+1=C{k}" for k in range(CLASSES - 1)], both := [f"{left}-{k}" for k in range(CLASSES)])
                models += both
        models.append(roots[-1])
    _write("tree", nodes)
    _write("codebooks", [f"{model} FEAT {gaussians} {DIM} DIAGONAL" for model in models])
    _write("distributions", [f"{model} {model}" for model in models])


def _sample_text(rng: np.random.Generator, words: int, sentences: int) -> np.ndarray:
    """Ranks follow Zipf's law. The word or two before often pick among a few favourite successors."""

    def zipf(uniform: np.ndarray) -> np.ndarray:
        return (words + 1.0) ** uniform // 1 - 1

    text = np.zeros((sentences, SENTENCE_WORDS + 2), np.int64)
    for place in range(2, SENTENCE_WORDS + 2):
        memory = rng.choice(3, sentences, p=[0.35, 0.4, 0.25])
        context = text[:, place - 1] * 7919 + text[:, place - 2] * 104_729 * (memory == 2)
        favourite = (context + 31 * rng.geometric(0.3, sentences)) * 0.6180339887 % 1
        text[:, place] = zipf(np.where(memory, favourite, rng.random(sentences)))
    return text[:, 2:]


def _trigram(names: list[str], text: np.ndarray) -> NGrams:
    """Interpolated absolute discounting. An n-gram is a number whose digits, in base `size`, are its words."""
    size = len(names) + 2
    text = np.column_stack([np.zeros(len(text), int), text + 2, np.ones(len(text), int)])
    counts = np.bincount(text[:, 1:].ravel(), minlength=size) + 0.5
    keys, shares, ngrams, sections = np.arange(size), counts / counts.sum(), text, []
    for order in (1, 2, 3):
        words = np.column_stack([keys // size**power % size for power in reversed(range(order))]).astype(np.int32)
        sections.append(Section(words, -np.log10(shares, dtype=np.float32), np.zeros(len(keys), np.float32)))
        if order < 3:
            ngrams = ngrams[:, :-1] * size + text[:, order:]
            longer, counts = np.unique(ngrams, return_counts=True)
            history, suffix = np.searchsorted(keys, longer // size), np.searchsorted(keys, longer % size**order)
            totals = np.bincount(history, counts)[history]
            spare = DISCOUNT * np.bincount(history)[history] / totals
            sections[-1].backoffs[history] = -np.log10(spare)
            keys, shares = longer, (counts - DISCOUNT) / totals + spare * shares[suffix]
    sections[0].costs[0] = NEVER
    return NGrams([START, END, *names], sections)


def _speak(rng: np.random.Generator, janus: Interpreter, transcript: list[str], noise: float) -> np.ndarray:
    """Frames near each state's Gaussians. As in speech, much of the noise lasts for a whole phone."""
    dictionary, models, codebooks = janus["dict"], janus["amo"], janus["cbs"]
    spoken = ["(", *(each for word in transcript for each in [word] + ["$"] * (rng.random() < 0.1)), ")"]
    phones = [EDGE, *(phone for word in spoken for phone in rng.choice(dictionary.variants(word)).phones), EDGE]
    frames = []
    for context in zip(phones, phones[1:], phones[2:], strict=False):
        drift = rng.normal(0, 0.8 * noise, DIM)
        for senone in models.model(context).senones:
            means = codebooks[senone].means
            chosen = means[rng.integers(len(means), size=1 + rng.poisson(1.7))]
            frames.append(chosen + drift + rng.normal(0, 0.8 * noise, chosen.shape))
    return np.concatenate(frames, dtype=np.float32)

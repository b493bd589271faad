"""A toy recognition task whose features are arrays, for tests that need every object but no audio."""

from types import SimpleNamespace

import numpy as np

import pyjanus
from pyjanus.acoustic.initial import add_model

WORDS = {"SIL": "SIL", "ONE": "A B", "ONE(2)": "C", "TWO": "B C A", "OH": "A"}


def toy_task(segments="be", ref_n=2, dim=3, transitions=((0, 0.6), (1, 0.8)), streams=1, seed=0):
    """Random models over the phones SIL, A, B and C. `fs.eval({"X": frames})` makes the frames current."""
    random = np.random.default_rng(seed)
    t = SimpleNamespace(
        phones=pyjanus.Phones(["@", "SIL", "A", "B", "C"]), tags=pyjanus.Tags(), sets=pyjanus.PhonesSet()
    )
    t.fs = pyjanus.FeatureSet()
    t.fs.set_desc(frames_from_record)
    t.dict = pyjanus.Dictionary(t.phones, t.tags)
    for word, pronunciation in WORDS.items():
        t.dict.add(word, pronunciation.split())
    made = []
    for _ in range(streams):
        cbs = pyjanus.CodebookSet(t.fs)
        dss = pyjanus.DistribSet(cbs)
        tree = pyjanus.Tree(t.phones, t.sets, t.tags, dss)
        for phone in list(t.phones)[1:]:
            for segment in segments:
                add_model(phone, segment, "X", ref_n, dim, "DIAGONAL", cbs, dss, tree)
        for name in dss:
            randomise(dss[name], random)
        made.append(pyjanus.DistribStream(dss, tree))
    t.dss, t.cbs, t.tree = made[0].distrib_set, made[0].distrib_set.codebook_set, made[0].tree
    t.sns = pyjanus.SenoneSet(made)
    t.tms = pyjanus.TmSet()
    t.tms.add("any", transitions)
    t.tps = pyjanus.TopoSet(t.sns, t.tms)
    t.tps.add("all", [f"ROOT-{segment}" for segment in segments], ["any"] * len(segments))
    t.ttree = pyjanus.Tree(t.phones, t.sets, t.tags, t.tps)
    t.ttree.add("ROOT", "", "-", "-", "-", "all")
    t.amo = pyjanus.AModelSet(t.ttree, "ROOT")
    t.hmm, t.path = pyjanus.HMM(t.dict, t.amo), pyjanus.Path()
    return t


def frames_from_record(fs, arg):
    fs["X"] = arg["X"]


def randomise(distribution, random):
    codebook = distribution.codebook
    codebook.means = 2 * random.normal(size=codebook.means.shape)
    codebook.variances = random.uniform(0.5, 2, codebook.means.shape)
    distribution.val = random.uniform(0.2, 1, codebook.ref_n)


def split_leaf(task, leaf, question, seed=1):
    """Make a leaf depend on its context: a yes leads to a new, random model."""
    old, new = task.tree[leaf], f"{leaf}+"
    like = task.dss[old.model].codebook
    task.cbs.add(new, "X", like.ref_n, like.dim_n)
    task.dss.add(new, new)
    randomise(task.dss[new], np.random.default_rng(seed))
    task.tree.add(new, "", "-", "-", "-", new)
    task.tree.add(f"{leaf}-", "", "-", "-", "-", old.model)
    old.question, old.no, old.yes, old.model = question, f"{leaf}-", new, "-"


def speak(task, words, random, frames_a_state=4):
    """Frames drawn from the models of the words' first variants, and the name of each frame's model."""
    task.hmm.make(words, variants=False)
    names = [task.sns.names[senone] for senone in task.hmm.graph.senones for _ in range(frames_a_state)]
    frames = []
    for name in names:
        distribution = task.dss[name]
        k = random.choice(distribution.val_n, p=distribution.val / distribution.val.astype(float).sum())
        frames.append(random.normal(distribution.codebook.means[k], np.sqrt(distribution.codebook.variances[k])))
    return np.array(frames), names


def mixture_costs(distribution, frames, nearest=False):
    """The slow and obvious way."""
    from scipy.special import logsumexp
    from scipy.stats import norm

    codebook = distribution.codebook
    frames = np.asarray(frames, np.float32).astype(float)
    logs = norm.logpdf(frames[:, None], codebook.means, np.sqrt(codebook.variances.astype(float))).sum(axis=2)
    weights = np.log(distribution.val.astype(float))
    return -(logs.max(axis=1) + weights[logs.argmax(axis=1)]) if nearest else -logsumexp(logs + weights, axis=1)


def bind(janus, task):
    for name, value in vars(task).items():
        janus["p" if name == "path" else name] = value

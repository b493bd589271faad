from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pyjanus.kaldi.tables import write_ark
from pyjanus.plda import PldaEstimation, PldaStats
from pyjanus.plda.backend import PldaBackend

DIM = 8


def draw_speakers(seed, speakers=60, sizes=(2, 9), dim=DIM, shifted=False):
    """A list of each speaker's float32 vectors. All seeds share one true model, and `shifted` is another domain."""
    truth, rng = np.random.default_rng(99), np.random.default_rng(seed)
    mixing = np.eye(dim) + truth.normal(size=(dim, dim)) / np.sqrt(2 * dim)
    mean, deviations = truth.normal(size=dim), np.geomspace(2, 0.3, dim)
    if shifted:
        mixing, mean = mixing * np.linspace(0.7, 2, dim), mean + 1
    counts = rng.integers(sizes[0], sizes[1] + 1, speakers)
    groups = [(rng.normal(size=dim) * deviations + rng.normal(size=(count, dim))) @ mixing + mean for count in counts]
    return [group.astype(np.float32) for group in groups]


def estimation_of(groups, weights=None):
    stats = PldaStats(groups[0].shape[1])
    for number, group in enumerate(groups):
        stats.add_samples(1.0 if weights is None else weights[number], group)
    return PldaEstimation(stats)


def train(groups, iterations=10):
    estimation = estimation_of(groups)
    estimation.converge() if iterations is None else estimation.estimate(iterations)
    return estimation.get_output()


def all_scores(model, vectors):
    transformed = model.transform_ivector(vectors, 1)
    return model.score_matrix(transformed, 1, transformed)


def write_set(name, groups):
    """NAME.ark, NAME.utt2spk and NAME.spk2utt; returns the vectors by key."""
    keys = [[f"{name}{speaker:03}-{take}" for take in range(len(group))] for speaker, group in enumerate(groups)]
    table = dict(zip(sum(keys, []), np.concatenate(groups), strict=True))
    write_ark(f"{name}.ark", table.items())
    Path(f"{name}.utt2spk").write_text("".join(f"{key} {key.split('-')[0]}\n" for key in table))
    Path(f"{name}.spk2utt").write_text("".join(f"{names[0].split('-')[0]} {' '.join(names)}\n" for names in keys))
    return table


@pytest.fixture
def lab():
    """Makers of data and models."""
    return SimpleNamespace(
        draw=draw_speakers,
        estimation=estimation_of,
        train=train,
        scores=all_scores,
        write_set=write_set,
        read=lambda file: np.loadtxt(file, usecols=2),
    )


@pytest.fixture
def model():
    return train(draw_speakers(0))


@pytest.fixture
def task():
    """Files of three sets; `trials` pairs test vectors, and `speaker.trials` pairs test speakers with them."""
    sets = SimpleNamespace(
        train=write_set("train", draw_speakers(0)),
        test=write_set("test", draw_speakers(1, 8, (1, 6))),
        new=write_set("new", draw_speakers(2, 30, shifted=True)),
    )
    for file, names in (("trials", list(sets.test)), ("speaker.trials", [f"test{number:03}" for number in range(8)])):
        Path(file).write_text("".join(f"{name} {key}\n" for name in names for key in sets.test))
    return sets


@pytest.fixture
def backend(task):
    plda = PldaBackend()
    plda.accu_vectors("train.ark", "train.utt2spk")
    plda.update(iter=10)
    return plda

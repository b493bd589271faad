import pickle

import numpy as np
import pytest

import pyjanus
from pyjanus import JanusError
from pyjanus.acoustic import perceptron
from tests.tasks import speak, toy_task


def test_the_gradient_is_that_of_the_cross_entropy():
    random = np.random.default_rng(0)
    layers = [random.normal(size=layer.shape) / 2 for layer in perceptron.random_layers([4, 6, 5, 3], random)]
    inputs, classes = random.normal(size=(7, 4)), random.integers(3, size=7)
    cost, found = perceptron.gradients(layers, inputs, classes)
    logits = perceptron.activations(layers, inputs)[-1]
    assert cost == pytest.approx((np.log(np.exp(logits).sum(axis=1)) - logits[range(7), classes]).sum())
    for layer, gradient in zip(layers, found, strict=True):
        for place in np.ndindex(layer.shape):
            layer[place] += 1e-7
            slope = (perceptron.gradients(layers, inputs, classes)[0] - cost) / 1e-7
            layer[place] -= 1e-7
            assert gradient[place] == pytest.approx(slope, abs=1e-4)


def accumulate(net, task, seed, count):
    random = np.random.default_rng(seed)
    for _ in range(count):
        frames = speak(task, list(random.permutation(["SIL", "ONE", "TWO", "OH"])), random, 8)[0]
        task.path.flat_start(task.hmm, eval={"X": 100 * frames + 1000})
        net.accu(task.path)
    return task.fs.frames("X"), task.sns.posteriors(task.path).senones


def test_it_learns_to_tell_the_senones_of_new_frames_whatever_their_scale():
    task = toy_task(ref_n=1)
    net = pyjanus.NeuralNet(task.sns, hidden=[32])
    costs = []
    for seed in range(15):
        accumulate(net, task, seed, 40)
        costs.append(net.update(0.1))
    frames, senones = accumulate(net, task, 99, 1)
    scores = net.costs(frames, 0, len(frames))
    assert costs[-1] < costs[0] / 3 and (scores.argmin(axis=1) == senones).mean() > 0.85
    assert net.costs(frames, 3, 20) == pytest.approx(scores[3:20], abs=1e-4)


def test_costs_are_likelihoods_so_a_common_senone_has_no_advantage():
    task, random = toy_task(), np.random.default_rng(0)
    net, shares = pyjanus.NeuralNet(task.sns, hidden=[4]), np.arange(1, len(task.sns) + 1) ** 2
    for rate in np.linspace(0.1, 0.001, 10):
        senones = random.choice(len(shares), 20_000, p=shares / shares.sum())
        net.add_statistics([(random.normal(size=(20_000, 3)).astype(np.float32), np.arange(20_000), senones)])
        net.update(rate)
    costs = net.costs(random.normal(size=(100, 3)).astype(np.float32), 0, 100)
    assert np.ptp(costs.mean(axis=0)) < np.log(shares.max()) / 8


def test_frames_from_workers_give_the_same_net():
    task = toy_task()
    whole, merged = pyjanus.NeuralNet(task.sns, hidden=[8]), pyjanus.NeuralNet(task.sns, hidden=[8])
    for seed in range(2):
        accumulate(whole, task, seed, 5)
        accumulate(worker := pyjanus.NeuralNet(task.sns), task, seed, 5)
        merged.add_statistics(pickle.loads(pickle.dumps(worker.take_statistics())))
    assert whole.update(0.01) == merged.update(0.01)
    assert all((array == merged.packed()[name]).all() for name, array in whole.packed().items())


def test_refusals():
    task = toy_task()
    with pytest.raises(JanusError, match="1 to 10,000 units"):
        pyjanus.NeuralNet(task.sns, hidden=[0])
    net = pyjanus.NeuralNet(task.sns)
    with pytest.raises(JanusError, match="run accu first"):
        net.update(0.01)
    accumulate(net, task, 0, 1)
    with pytest.raises(JanusError, match="rate must be above 0"):
        net.update(0)
    task.path.fwd_bwd(task.hmm, eval={"X": np.zeros((100, 3))})
    with pytest.raises(JanusError, match="align with viterbi"):
        net.accu(task.path)

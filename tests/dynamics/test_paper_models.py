"""The four models against oracles that share no code with them, and each paper's claims with a control that fails."""

import itertools
import math
import runpy
import sys
from pathlib import Path

import brute
import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import theory
from dynamics import DirichletPrior, FinitePrior, Objective, RegularPrior, Stage, descend, models

STICKY = FinitePrior([[[0.8, 0.2], [0.2, 0.8]], [[0.15, 0.85], [0.85, 0.15]], [[0.7, 0.3], [0.3, 0.7]]])
"""Symmetric in the tokens. Its χ² information is the mean of (2π(0|0) - 1)²."""
CHI_SQUARED = (0.6**2 + 0.7**2 + 0.4**2) / 3


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def random_like(params, scale=1.0):
    rng = np.random.default_rng(0)
    return {name: scale * rng.normal(size=np.shape(value)) for name, value in params.items()}


def random_kernels(states, order):
    return np.random.default_rng(1).dirichlet(np.ones(states), size=(2, states**order))


def by_complex_steps(loss, params):
    """The loss and its gradient, in the order of `brute.vector`."""
    values = [loss(params).real]
    for name in sorted(params):
        for step in np.eye(np.size(params[name])):
            values.append(
                1e30 * loss(params | {name: params[name] + 1e-30j * step.reshape(np.shape(params[name]))}).imag
            )
    return np.array(values)


def test_nichanis_gradient_is_that_of_the_definition():
    parents, kernels = [-1, 0, -1, 0], random_kernels(2, 1)
    laws = [dense.stationary(kernel) for kernel in kernels]

    def loss(params):
        total = 0
        for x in map(np.array, itertools.product(range(2), repeat=5)):
            scores = [softmax(params["A1"][n, : n + 1]) @ params["A2"][x[-1], x[: n + 1]] for n in range(5)]
            logs = np.log(softmax(scores) @ np.eye(2)[x] + 1 / 5)
            for kernel, law in zip(kernels, laws, strict=True):
                chance = math.prod(law[x[n]] if i < 0 else kernel[x[i], x[n]] for n, i in enumerate(parents))
                total -= chance / 4 * kernel[x[-1]] @ logs
        return total

    objective, params, _ = models.nichani(FinitePrior(kernels), parents)
    params = random_like(params)
    assert_allclose(brute.vector(objective.estimate(params)), by_complex_steps(loss, params), atol=1e-12)


def test_chens_gradient_is_that_of_the_definition():
    kernels, subsets = random_kernels(2, 2), [(), (0,), (1,), (0, 1)]

    def loss(params):
        total, squares = 0, params["c"] ** 2 / (params["c"] ** 2).sum()
        for x in map(np.array, itertools.product(range(2), repeat=6)):
            u = {n: [softmax(w) @ np.eye(2)[x[[n - 1, n - 2]]] for w in params["w"]] for n in range(2, 7)}
            scores = [squares @ [math.prod(u[n][h] @ u[6][h] for h in A) for A in subsets] for n in range(2, 6)]
            logs = np.log(softmax(params["a"] * np.array(scores)) @ np.eye(2)[x[2:]] + 1 / 6)
            for kernel in kernels:
                chance = math.prod(kernel[2 * x[n - 2] + x[n - 1], x[n]] for n in range(2, 6)) / 4
                total -= chance / 2 * kernel[2 * x[4] + x[5]] @ logs
        return total

    objective, params, _ = models.chen(FinitePrior(kernels), 5, heads=2, window=2)
    params = random_like(params)
    assert_allclose(brute.vector(objective.estimate(params)), by_complex_steps(loss, params), atol=1e-9)


@pytest.mark.parametrize("kind", ["margin", "cross-entropy"])
def test_edelmans_gradient_is_that_of_the_definition(kind):
    nodes, weights = np.polynomial.legendre.leggauss(200)
    a, b = np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2)
    kernel, law = np.array([[1 - a, a], [b, 1 - b]]), np.array([b, a]) / (a + b)
    chances = {
        x: weights @ (law[x[0]] * math.prod(kernel[pair] for pair in itertools.pairwise(x))) @ weights / 4
        for x in itertools.product(range(2), repeat=5)
    }

    def loss(params):
        total = 0
        for (x, chance), m in itertools.product(chances.items(), range(4)):
            terms = ((n, j) for n in range(m + 1) for j in range(n + 1))
            logits = sum(np.eye(2)[x[n]] * params["v"][j] * params["W"][x[m], x[n - j]] for n, j in terms)
            costs = logits.mean() - logits if kind == "margin" else -np.log(softmax(logits))
            total += chance / 4 * costs[x[m + 1]]
        return total

    objective, params, _ = models.edelman(2, 3, kind)
    estimate = objective.estimate(params := random_like(params))
    errors = brute.vector(estimate.stderr)
    assert (abs(brute.vector(estimate) - by_complex_steps(loss, params)) < 5 * errors + 1e-8).all()
    assert errors.max() < 1e-3


@pytest.mark.parametrize(("p", "q"), [(0.9, 0.9), (0.2, 0.7), (0.6, 0.1)])
def test_makkuvas_gradient_is_that_of_the_definition(p, q):
    def loss(params, bias):
        w = params["w"]
        ones = 1 / (1 + np.exp(-bias - np.array([0, params["e"] ** 2 * (1 + 2 * w * w * np.sign(w.real))])))
        rows = np.array([p, 1 - q])
        return -np.array([q, p]) / (p + q) @ (rows * np.log(ones) + (1 - rows) * np.log(1 - ones))

    params = {"e": np.float64(1.3), "w": np.float64(-1.1 if p < q else 0.4)}
    best = brentq(lambda bias: loss(params, bias + 1e-30j).imag * 1e30, -9, 9, xtol=1e-14)
    found = brute.vector(models.makkuva(p, q).objective.estimate(params))
    assert_allclose(found, by_complex_steps(lambda params: loss(params, best), params), atol=1e-12)


@pytest.mark.parametrize(
    ("p", "e", "w", "outcome"),
    [
        (0.9, 0.05, 0.05, "stuck"),  # a small start, with p + q > 1
        (0.1, 0.05, 0.05, "converged"),
        (0.9, 0.65, -0.3, "stuck"),  # the separatrix crosses w = -0.3 at e = 0.669
        (0.9, 0.69, -0.3, "converged"),
        (0.1, 1.55, -2.0, "stuck"),  # and w = -2 at e = 1.569
        (0.1, 1.59, -2.0, "converged"),
    ],
)
def test_makkuvas_flow_keeps_its_energy_and_ends_as_its_basin_says(p, e, w, outcome):
    run = descend(*models.makkuva(p, p, e=e, w=w), tolerance=1e-9, points=16)
    path, bigram = run.history, outcome == "converged"
    assert (run.outcome, run.objective.predict.reaches_bigram(e, w)) == (outcome, bigram)
    assert np.ptp(path.e**2 - path.w**2 - np.sign(path.w) * np.log(abs(path.w))) < 1e-6
    assert np.ptp(path.e**2 - path.w**2) > 1e-4  # the control: the logarithm matters
    assert path.gap[-1] == pytest.approx(2 * math.log((1 - p) / p) * bigram, abs=1e-5)
    assert run.loss == pytest.approx(-p * math.log(p) - (1 - p) * math.log(1 - p) if bigram else math.log(2))


def test_each_position_finds_its_parent_on_random_graphs():
    graphs = [models.random_parents(9, seed) for seed in range(3)]
    for own, other in itertools.pairwise(graphs):
        run = descend(*models.nichani(STICKY, own), points=4)
        assert run.outcome == "converged"
        heaviest = run.objective.predict.attention(run.params).argmax(axis=1)
        assert all(heaviest[n] == parent for n, parent in enumerate(own) if parent >= 0)
        assert not models.nichani(STICKY, other).objective.mechanism(run.params)[0]
        assert_allclose(run.params["A2"], run.params["A2"][::-1, ::-1], atol=1e-4)  # in the span of I and ones


def test_the_signal_is_the_information_at_a_parent_and_nothing_at_a_root():
    parents = np.array(models.random_parents(128))
    signals, children = theory.graph_signals(STICKY, parents).value, np.flatnonzero(parents >= 0)
    assert signals[children, parents[children]] == pytest.approx(CHI_SQUARED)
    assert np.tril(signals, -1).max() == pytest.approx(CHI_SQUARED)
    assert abs(np.tril(signals, -1)[parents < 0]).max() < 1e-12
    objective, params, _ = models.nichani(STICKY, parents, a=1e-6, eps=1e-9)
    sizes = np.arange(1, 129)[:, None]
    gradient = objective.using(samples=4096).estimate(params).grad["A1"][:-1, :-1]
    pulls = signals.sum(axis=1, keepdims=True) / sizes - gradient * sizes * 2 * 129 / 1e-6
    assert pulls[children, parents[children]].mean() == pytest.approx(CHI_SQUARED, abs=6 / 128)  # to order 1/T_eff
    assert abs(pulls[children, children - 1].mean()) < CHI_SQUARED / 5  # the control: a chain is the wrong graph
    assert abs(np.tril(pulls, -1)[parents < 0]).max() < CHI_SQUARED / 3


def test_the_bound_holds_in_the_effective_length_unless_the_graph_is_wrong():
    lengths, right, wrong = [], [], []
    for length in (16, 32, 64, 128):
        parents = np.array([-1, *((n - 1) // 2 if n < 3 else n - 2 for n in range(1, length))])  # two branches
        objective = models.nichani(STICKY, parents).objective.using("monte-carlo", 256, length)
        for series, attended in ((right, parents), (wrong, np.arange(length) // 2)):
            params = {"A1": 30 * np.eye(length + 1)[[*attended.clip(0), 0]], "A2": math.log(length) / 2 * np.eye(2)}
            series.append((estimate := objective.estimate(params), estimate.stderr))
        lengths.append(theory.effective_length(parents))
    assert lengths == [8, 16, 32, 64]
    for series, verdict in ((right, "holds"), (wrong, "violated")):
        kl, errors = ([pair[index].kl for pair in series] for index in (0, 1))
        assert theory.judge(lengths, kl, 0.3, 2, errors).verdict == verdict


def margin_descents(t, **changes):
    """Replicates of -∇L at the start: W on the diagonal, W off it, and v by lag."""
    objective, params, _ = models.edelman(2, t - 1, "margin")
    grads = [objective.using(samples=256, seed=t + seed).estimate(params | changes).grad for seed in range(12)]
    return -np.array([[np.trace(g["W"]) / 2, np.trace(g["W"][::-1]) / 2, *g["v"]] for g in grads])


def assert_within_errors(replicates, expected, bias=0.0):
    errors = replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates))
    assert (abs(replicates.mean(axis=0) - expected) < 4 * errors + bias).all()
    assert (errors < np.array(expected) / 15).all()


def test_one_margin_step_is_figure_six_and_follows_the_lemma():
    steps, log = {t: margin_descents(t) for t in (50, 100)}, math.log(2)
    assert_within_errors(0.02 + 0.03 * steps[100][:, [0, 1, 2, 51]], [0.0690216, 0.0309841, 0.023506, 0.0209332])
    short, long = (steps[t][:, :3] / (0.02 * (t + 1) * np.array([t + 2, t + 2, 3]) / 6) for t in steps)
    assert_within_errors(2 * long - short, [(8 * log - 5) / 12, (7 - 10 * log) / 6, 3 / 2 - 2 * log])
    assert (np.diff(steps[100][:, 2:8].mean(axis=0)) < 0).all()  # the next test's control: no lag leads yet


def test_odd_lags_lead_once_w_favours_its_diagonal():
    signals = margin_descents(100, W=np.eye(2))[:, 2:8] / [(100 - lag) * (101 - lag) / 200 for lag in range(6)]
    means = signals.mean(axis=0)
    assert means[1] > means[3] > means[5] > max(means[2], means[4])
    assert_within_errors(signals[:, :2], [(1 - math.log(2)) / 3, 0.125127], bias=1 / 100)  # to order 1/t


def test_sgd_dips_to_the_unigram_and_rebounds():
    objective, params, _ = models.edelman(2, 99, "cross-entropy")
    stage, path = Stage(batch=64, step_size=2e-3, steps=180, target="token", samples=64), {}
    descend(
        objective.using(samples=64), params, stage, points=4, watch=lambda _, t, at: path.update({round(t / 2e-3): at})
    )
    last = Objective(objective.problem, lambda *given: objective.predict(*given)[-1], samples=1024, logits=True)
    start, dip, rebound = (last.estimate(path[step]).kl for step in (0, 16, 180))
    assert (dip, rebound) == pytest.approx((0.085, 0.125), abs=0.012)
    assert start > 0.19
    assert not objective.mechanism(path[16])[0]


@pytest.mark.parametrize(
    ("zeros", "winner"),
    [([0.9, 0.1, 0.1, 0.9], (1, 2)), ([0.95, 0.25, 0.75, 0.05], (1,))],
    ids=["both lags", "fewer than the true parents"],
)
def test_the_surviving_subset_maximises_the_modified_information(zeros, winner):
    prior = FinitePrior(np.column_stack([zeros, np.subtract(1, zeros)]))
    objective, params, stages = models.chen(prior, math.inf, heads=2, window=2)
    run, subsets = descend(objective, params, stages, points=4), objective.predict.score.subsets
    information = [theory.modified_information(prior, subset).value for subset in subsets]
    assert run.outcome == "converged"
    assert subsets[np.argmax(information)] == winner
    assert run.history.shares[-1, subsets.index(winner)] > 0.99
    wrong = params | {"c": np.array([0.01, 0.01, 1, 0.01])}  # the control: a lead for lag 2 alone does not last
    assert descend(objective, wrong, stages[0], points=4).history.shares[-1, 2] < 0.01


def test_the_information_is_the_published_one():
    values = [theory.modified_information(DirichletPrior(3, 0.3, 2), lags).value for lags in ([1], [2], [1, 2])]
    assert values == pytest.approx([0.105, 0.113, 0.142], abs=0.003)


def test_the_information_is_that_of_the_definition():
    kernel = random_kernels(3, 2)[0]
    triples = (dense.stationary(kernel)[:, None] * kernel).reshape(3, 3, 3)  # lag 2, lag 1, s
    for lags, joint in [([1], triples.sum(axis=0)), ([2], triples.sum(axis=1)), ([1, 2], triples.reshape(9, 3))]:
        terms = [row.sum() ** 2 * (((row / row.sum()) ** 2 / joint.sum(axis=0)).sum() - 1) for row in joint]
        assert theory.modified_information(FinitePrior(kernel), lags).value == pytest.approx(sum(terms))


def test_chens_stored_run_as_a_users_model(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["chen", "--quick"])
    script = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "chen_subsets.py"))
    start, stored = script["start"], script["STORED"]
    estimates = [script["objective"].using(seed=seed).estimate(start) for seed in range(9)]  # about their 9,000
    ours = np.array([(each.loss, start["a"] - each.grad["a"], *(start["c"] - each.grad["c"])) for each in estimates])
    errors = math.sqrt(2 / 9) * ours.std(axis=0, ddof=1)  # of our mean, and as much again for theirs
    assert (abs(ours.mean(axis=0)[[0, 1, 6]] - [stored[0][0], *stored[1][1:]]) < 4 * errors[[0, 1, 6]]).all()
    others = np.delete(ours.mean(axis=0), [0, 1, 6])  # the control: no other subset moves like {1, 2}
    assert (abs(others - stored[1][2]) > 4 * errors[6]).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: models.nichani(STICKY, [-1, -1]), "Every position"),
        (lambda: models.nichani(STICKY, [-1, 1]), r"parents\[1\]"),
        (lambda: models.nichani(RegularPrior(2, 0.2, order=2), [-1, 0, 1]), "order 1"),
        (lambda: models.edelman(loss="hinge"), "loss is"),
        (lambda: models.chen(STICKY, heads=4), "window of 4"),
        (lambda: models.chen(STICKY, degree=4), "degree"),
        (lambda: models.makkuva(1, 0.5), "p is 1"),
    ],
)
def test_bad_arguments_are_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()

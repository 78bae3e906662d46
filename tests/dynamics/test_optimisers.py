import math

import brute
import dense
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dynamics
from dynamics import FinitePrior, Objective, Problem, Stage, descend, descend_many, solve
from dynamics.engines import batches
from dynamics.engines.autodiff import Autodiff
from dynamics.engines.task import Task
from dynamics.models import Ekbote
from dynamics.solvers import journal, verdicts

KERNELS = dense.random_kernels(0, 3, 2)
SMALL, PARAMS = Problem(FinitePrior(KERNELS), 6), brute.heads_params(2, 0)
OBJECTIVE = Objective(SMALL, brute.heads)


def flat(params):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(params)])


@pytest.fixture
def unjudged(monkeypatch):
    """Saves the flow that decides the outcome, where a test does not look at it."""
    monkeypatch.setattr(verdicts, "would_fall", lambda *_: True)


@pytest.fixture(scope="module")
def brute_gradient():
    return jax.jit(jax.grad(brute.loss_of(brute.heads, KERNELS, 6)))


@pytest.mark.parametrize(
    ("optimizer", "frozen"),
    [
        (optax.sgd(0.3, momentum=0.9), ()),
        (
            optax.adamw(
                optax.cosine_decay_schedule(0.05, 40),
                weight_decay=0.1,
                mask={"lags": False, "heads": True, "out": True},
            ),
            ("out",),
        ),
    ],
    ids=["momentum", "adam"],
)
def test_an_optimiser_matches_a_plain_optax_loop(optimizer, frozen, brute_gradient, unjudged):
    run = descend(OBJECTIVE, PARAMS, Stage(optimizer=optimizer, steps=40, moves=list(PARAMS.keys() - frozen)), points=4)
    with jax.enable_x64(True):
        params, state, update = PARAMS, optimizer.init(PARAMS), jax.jit(optimizer.update)
        for _ in range(40):
            updates, state = update(brute_gradient(params), state, params)
            params = optax.apply_updates(params, updates) | {key: PARAMS[key] for key in frozen}
    assert_allclose(flat(run.params), flat(params), rtol=0, atol=1e-9)
    assert (run.stages[0].steps, run.history.time[-1], run.history.kl[-1]) == (40, 40, pytest.approx(run.kl))


@pytest.mark.parametrize("target", ["row", "token"])
def test_one_step_of_sgd_has_the_mean_and_variance_of_independent_sequences(target, unjudged):
    problem, size, count = Problem(FinitePrior(KERNELS), 4), 3, 150
    model, start = Ekbote(2, True), {"a": 1.5, "p": np.array([0.0, 0.5, -0.5])}
    stage = Stage(step_size=1.0, steps=1, batch=size, target=target)
    runs = descend_many(Objective(problem, model), start, stage, seeds=count, points=4)
    steps = np.array([flat(start) - flat(run.params) for run in runs])
    with jax.enable_x64(True):
        tokens = dense.sequences(KERNELS, 4, "uniform", "uniform")[0]
        costs = jax.jit(jax.jacfwd(lambda params: -jax.numpy.log(jax.vmap(model, (None, 0))(params, tokens) + 0.2)))(
            start
        )
    each = np.concatenate([np.asarray(costs["a"])[..., None], costs["p"]], axis=-1)  # sequence, next token, parameter
    joints = np.array([dense.sequences(kernel[None], 4, "uniform", "uniform")[1] for kernel in KERNELS]) / len(KERNELS)
    if target == "row":
        joints, each = joints.sum(axis=2), np.einsum("kns,nsp->knp", joints / joints.sum(axis=2, keepdims=True), each)
    mean, square = ((joints[..., None] * each**power).reshape(-1, 4).sum(axis=0) for power in (1, 2))
    for values, expected in ((steps, mean), ((steps - mean) ** 2, (square - mean**2) / size)):
        assert (abs(values.mean(axis=0) - expected) < 4 * values.std(axis=0) / math.sqrt(count)).all()


@pytest.mark.parametrize(("order", "norm", "window"), [(1, False, 3), (2, True, 12)])
def test_the_tuned_batch_gradient_is_that_of_the_jax_model(order, norm, window):
    objective = Objective(Problem(dynamics.DirichletPrior(3, order=order), 12), Ekbote(3, norm, order))
    layout, _ = objective.vector({"a": 0.0, "p": np.zeros(window + 1)})
    task, thetas = (
        Task(objective.problem, objective.scoring(layout)),
        np.random.default_rng(0).normal(0, 3, (2, window + 2)),
    )
    source = batches.Batches(task, 5, False, np.arange(task.size))
    data = source.draw([(0,), (1,)], 0)
    for gap in (0, 1000):  # the first lag's weight underflows, and the FFT takes over
        thetas[:, order] -= gap
        expected = [Autodiff(task).each_gradient(*run).mean(axis=0) for run in zip(thetas, *data, strict=True)]
        assert_allclose(source.gradients(thetas, *data), expected, rtol=0, atol=1e-10)


def test_a_batch_that_is_too_large_for_one_pass_has_the_same_gradient():
    layout, theta = OBJECTIVE.vector(PARAMS)
    task, thetas = Task(SMALL, OBJECTIVE.scoring(layout)), np.array([theta, -theta])
    source = batches.Batches(task, 5, True, np.arange(task.size))
    source._evaluator.most, data = 2, source.draw([(0,), (1,)], 0)
    expected = [Autodiff(task).each_gradient(*run).mean(axis=0) for run in zip(thetas, *data, strict=True)]
    assert_allclose(source.gradients(thetas, *data), expected, rtol=0, atol=1e-13)


def test_an_ensemble_holds_each_seeds_own_run_and_their_quantiles(unjudged):
    stage = Stage(optimizer=optax.adam(0.1), steps=20, batch=2, moves=["lags", "out"])
    runs = descend_many(OBJECTIVE, PARAMS, stage, seeds=[3, 5, 8], points=4)
    alone = descend(OBJECTIVE, PARAMS, stage, seed=5, points=4)
    assert_allclose(flat(runs[1].params), flat(alone.params), rtol=0, atol=1e-12)
    assert_array_equal(alone.params["heads"]["score"], PARAMS["heads"]["score"])
    assert [history.kl[-1] for history in runs.band(1.0)] == pytest.approx(sorted(runs.kl))
    assert len(set(runs.kl)) == 3
    assert runs.to_frame().groupby("seed").kl.last().tolist() == pytest.approx(runs.kl)


def test_a_line_search_gets_the_loss_with_its_penalty():
    searching = optax.chain(
        optax.sgd(1e3), optax.scale_by_backtracking_linesearch(30, slope_rtol=0.3, decrease_factor=0.5)
    )
    objective = Objective(SMALL, Ekbote(2, True), penalty=lambda params: 0.01 * params["a"] ** 2)
    run = descend(
        objective, {"a": 0.0, "p": np.array([0.0, 3.0])}, Stage(moves="a", optimizer=searching, steps=40), points=4
    )
    assert (run.outcome, run.evaluate().grad_a) == ("converged", pytest.approx(0, abs=1e-8))


@pytest.mark.parametrize(("optimizer", "batch"), [("momentum", None), ("sgd", 8), ("adamw", 8)])
def test_named_optimisers_end_where_the_flow_does(optimizer, batch):
    run = solve(SMALL, window=2, optimizer=optimizer, batch=batch, points=4)
    assert (run.outcome, run.method, run.stages[1].batch) == ("converged", optimizer, batch)
    assert run.kl == pytest.approx(solve(SMALL, "flow", window=2, points=4).kl, rel=0.02)
    assert math.isnan(run.stderr.a) == bool(batch)


def test_adam_comes_back_for_the_second_lag_at_order_two():
    problem = Problem(FinitePrior(dense.random_kernels(0, 8, 2, order=2)), math.inf)
    run = solve(problem, window=3, optimizer="adam", points=16)
    assert (run.outcome, run.kl < 1e-3) == ("converged", True)


def test_noise_that_raises_the_loss_is_no_divergence_but_a_blow_up_is():
    def run(step_size):
        noisy = Stage(step_size=step_size, steps=30, batch=1, target="token")
        return solve(SMALL, p=[0, 9], a=2.4, stage1=Stage(steps=0), stage2=noisy, points=4)

    history = (noisy := run(100)).history.of_stage(2)
    assert (history.kl[-1] > history.kl[0], history.time[-1], noisy.outcome) == (True, 3000, "unfinished")
    with pytest.raises(dynamics.Diverged, match="smaller step"):
        run(1e300)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "flow"},
        {"stage1": Stage(step_size=50, steps=300)},
        {"joint": True, "stage1": Stage(optimizer="adam", batch=4, steps=100)},
    ],
    ids=["flow", "gd", "adam"],
)
def test_an_interrupted_descent_goes_on_to_the_same_result(options, monkeypatch):
    monkeypatch.setattr(journal, "INTERVAL", 0.0)
    whole = solve(SMALL, window=2, points=8, checkpoints=(parts := {}), **options)
    done, read, reads = len(parts), dynamics.objective.Surface.read, []
    monkeypatch.setattr(dynamics.objective.Surface, "read", lambda *arguments: reads.append(1) or read(*arguments))
    solve(SMALL, window=2, points=8, checkpoints=parts, **options)
    assert len(reads) <= 2  # the check of the first part, and the final evaluation
    for lost in (done // 3, done - 60):
        del parts[f"part {lost}"]
        resumed = solve(SMALL, window=2, points=8, checkpoints=parts, **options)
        assert (resumed.a, resumed.half_time, resumed.stages) == (whole.a, whole.half_time, whole.stages)
        assert resumed.to_frame().equals(whole.to_frame())
    with pytest.raises(ValueError, match="another descent"):
        solve(SMALL, window=2, points=8, a=0.06, checkpoints=parts, **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: solve(SMALL, optimizer="lion"), "choose one of"),
        (lambda: solve(SMALL, optimizer=optax.adam(0.1)), "give steps"),
        (lambda: solve(SMALL, optimizer="adam", stage1=Stage(time=5)), "no flow time"),
        (lambda: solve(SMALL, target="token"), "give a batch"),
        (lambda: solve(Problem(SMALL.prior, math.inf), window=2, batch=4), "whole sequences"),
        (lambda: dynamics.solve_many(SMALL, seeds=[1, 1]), "distinct"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()

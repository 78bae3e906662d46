import literal_transformer
import numpy as np
import pytest

import paper_figs
import theory
from induction import load, terminal, training
from induction.commands import train
from induction.training import DictionaryJob, MarkovJob, markov, presets

TINY = {"order": 1, "length": 8, "width": 8, "mlp": "none", "steps": 100, "batch": 8}
OPTIONS = [item for name, value in TINY.items() for item in (f"--{name}", value)]


def same_weights(first, second):
    return all(np.array_equal(array, second.weights[name]) for name, array in first.weights.items())


def test_two_layers_close_nine_tenths_of_the_gap_at_order_1():
    job = MarkovJob(order=1, length=15, width=16, steps=1200)
    examination = markov.Examination(job, training.fit(job).model)
    losses = examination.losses()
    assert losses["closed"] - 3 * losses["stderr"]["closed"] > 0.9
    assert examination.attention()["lags"].argmax() == 1
    # Scoring against the posterior law agrees with scoring against the tokens that really came next.
    tokens = examination.tokens
    laws, truth = examination.model.predict(tokens)[:, :-1], examination.truth[:, :-1]
    difference = ((np.eye(2)[tokens[:, 1:]] - truth) * np.log(laws)).sum(-1).mean(-1)
    assert abs(difference.mean()) < 4 * difference.std() / np.sqrt(len(tokens))


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    job, tasks = MarkovJob(**TINY), []

    def interrupt(task, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.fit(job, tmp_path, interrupt)
    resumed, unbroken = training.fit(job, tmp_path, lambda task, _: tasks.append(task)), training.fit(job)
    assert "resumed at step 50" in tasks[0]
    assert same_weights(resumed.model, unbroken.model)
    assert np.array_equal(resumed.curve, unbroken.curve)


def test_other_settings_never_resume_a_checkpoint(tmp_path):
    changes = [{}, {"seed": 1}, {"rate": 0.01}, {"steps": 99}, {"decay": 0.5}]
    models = [training.fit(MarkovJob(**TINY | change), tmp_path).model for change in changes]
    assert len(list(tmp_path.rglob("*.npz"))) == len(changes)
    assert not any(same_weights(models[0], model) for model in models[1:])


def test_a_damaged_checkpoint_costs_only_time_and_fresh_ignores_a_whole_one(tmp_path):
    job, tasks = MarkovJob(**TINY), []
    first = training.fit(job, tmp_path)
    next(tmp_path.rglob("*.npz")).write_bytes(b"PK broken")
    assert same_weights(training.fit(job, tmp_path).model, first.model)
    training.fit(job, tmp_path, lambda task, _: tasks.append(task), fresh=True)
    assert "resumed" not in tasks[0]


def test_no_step_repeats_the_data_of_another():
    batches = [batch.targets.tobytes() for batch in MarkovJob(**TINY).batches()]
    assert len(set(batches)) == len(batches) == TINY["steps"]


def test_the_command_stores_a_model_that_has_the_reported_loss(induction):
    summary = induction("train", *OPTIONS, "--json").summary
    model, job = training.model_of(load(summary["run"])), MarkovJob(**TINY)
    assert markov.Examination(job, model).losses()["loss"] == summary["loss"]
    assert summary["floor"] < summary["loss"]


@pytest.mark.parametrize(("experiment", "words"), [("lags", "reduced"), ("robustness", "bits"), ("one-layer", "SD")])
def test_the_markov_experiments_run_and_print(tmp_path, experiment, words):
    record = train.run(train.Settings(experiment, seeds=2, **TINY), tmp_path, lambda *_: None)
    console = terminal.console()
    with console.capture() as capture:
        console.print(*train.report(record))
    assert words in capture.get()
    for group in record.summary["groups"]:
        values = [record.summary["runs"][index]["loss"] for index in group["runs"]]
        assert group["sd"]["loss"] == pytest.approx(abs(values[0] - values[1]) / np.sqrt(2))


def test_lookup_is_learnt_when_a_pair_shares_a_position(induction):
    sizes = "--states", 16, "--pairs", 4, "--queries", 2, "--steps", 300
    summary = induction("train", "--experiment", "dictionary", "--start", "fourier", *sizes, "--json").summary
    assert summary["accuracy"] > 95
    assert summary["guess_any_token"] == pytest.approx(100 * (1 + 7 / 16) / 8, abs=1)


def test_the_ideal_map_is_even_over_the_matches():
    tokens = np.random.default_rng(0).integers(2, size=20)
    for order in (1, 3):
        for n, row in enumerate(markov.ideal_attention(tokens, order)):
            assert np.flatnonzero(row).tolist() == literal_transformer.matches(tokens, order, n)


def test_the_fourier_start_is_the_constructions_embedding():
    built = theory.circuits.dictionary_transformer(50, 5, 2).weights["embedding"]
    job = DictionaryJob(layout="same", start="fourier", states=50, pairs=5, width=8)
    assert np.array_equal(job.initial().weights["embedding"], built)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*OPTIONS, "--rate", 1000), "diverged"),
        (("--pairs", 3), "does not apply"),
        (("--length", 16000), "lower the batch"),
        (("--steps", 0), "steps is 0"),
        (("--experiment", "lags", "--order", 2), "first-order"),
        (("--experiment", "dictionary", "--start", "fourier", "--width", 6), "multiple of 4"),
    ],
)
def test_refusals(induction, arguments, message):
    assert message in induction("train", *arguments, status=2).stderr


@pytest.mark.parametrize("experiment", presets.NAMED)
def test_shipped_results_are_those_of_the_full_presets_and_redraw(experiment):
    record, jobs = training.shipped(experiment), presets.jobs(experiment, "full", 0, None, {})
    for run, job in zip(record.summary["runs"], jobs, strict=True):
        assert type(job)(**{name: run[name] for name in job.__dataclass_fields__}) == job
    for name in record.figures:
        assert any(axes.lines for axes in paper_figs.figure(name, record.data).axes)

import pytest

from dynamics import FinitePrior, Objective, Problem, Stage, WindowModel, descend

MODEL = WindowModel(lambda params, window, query: params["a"] * (window[1] == query[0]), 1)
OBJECTIVE = Objective(Problem(FinitePrior([[0.9, 0.1], [0.2, 0.8]]), 8), MODEL, "enumerate")


@pytest.mark.parametrize("how", [{}, {"optimizer": "adam", "step_size": 0.05, "steps": 40}], ids=["flow", "adam"])
def test_a_stage_ends_once_its_condition_holds(how):
    early = Stage(until=lambda params: params["a"] > 0.5, **how)
    run = descend(OBJECTIVE, {"a": 0.0}, [early, Stage()], points=4)
    assert 0.5 < run.history.of_stage(1).a[-1] < 0.7 < run.params["a"]
    assert run.outcome == "converged"


def test_a_last_stage_that_is_cut_short_is_unfinished():
    assert descend(OBJECTIVE, {"a": 0.0}, Stage(until=lambda params: params["a"] > 0.5)).outcome == "unfinished"


def test_the_condition_is_a_function():
    with pytest.raises(ValueError, match="until is 3"):
        Stage(until=3)

"""Problems, stages and parameters as plain values and arrays."""

from dataclasses import fields
from typing import Any

import numpy as np

from dynamics._support.layout import Params
from dynamics._support.packing import Arrays, pack
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import DirichletPrior, Prior, RegularPrior
from dynamics.data.problem import Problem
from dynamics.models.ekbote import Ekbote
from dynamics.models.stage import Stage
from dynamics.objective import Objective

PRIORS: dict[str, Any] = {"regular": RegularPrior, "dirichlet": DirichletPrior, "finite": FinitePrior}


def _name(value: Any) -> str:
    return getattr(value, "__name__", None) or type(value).__name__


def problem_settings(problem: Problem) -> dict[str, Any]:
    """With `kernel_arrays`, all that defines the problem, unless its prior is the user's own."""
    prior = problem.prior
    kind = next((name for name, kind in PRIORS.items() if type(prior) is kind), f"own ({_name(prior)})")
    shape = {name: getattr(prior, name, None) if kind in PRIORS else None for name in ("gamma", "alpha")}
    names = "states", "order", "length", "query", "start", "eps", "parents"
    return {"prior": kind, **shape, **{name: getattr(problem, name) for name in names}}


def kernel_arrays(prior: Prior) -> Arrays:
    """A finite prior's kernels, weights and labels, so that a stored run does not depend on their file."""
    if not isinstance(prior, FinitePrior):
        return {}
    labels = {"prior_labels": np.array(prior.labels)} if prior.labels else {}
    return {"prior_kernels": prior.kernels, "prior_weights": prior.weights, **labels}


def objective_settings(objective: Objective) -> dict[str, Any]:
    """Its problem and how it is evaluated. `norm` is None unless it is the paper's model under the log loss."""
    model, problem = objective.predict, objective.problem
    plain = objective.cost is objective.penalty is None and not objective.logits
    norms = [
        norm for norm in (False, True) if type(model) is Ekbote and model == Ekbote(problem.states, norm, problem.order)
    ]
    evaluation = {"engine": objective.engine, "samples": objective.samples, "seed": objective.seed}
    described = {"model": _name(model), "norm": norms[0] if plain and norms else None, **evaluation}
    return {**problem_settings(problem), "objective": described}


def stage_settings(stage: Stage) -> dict[str, Any]:
    """What was set in it. An object stands as its name."""
    given = {field.name: value for field in fields(stage) if (value := getattr(stage, field.name)) != field.default}
    return {
        name: value if type(value) in (str, int, float, bool, tuple) else _name(value) for name, value in given.items()
    }


def _plain(params: Params) -> bool:
    if type(params) is dict:
        return all(isinstance(key, str | int) and _plain(value) for key, value in params.items())
    if type(params) in (list, tuple):
        return all(map(_plain, params))
    return params is None or isinstance(params, str | bool | np.floating | np.ndarray)


def params_arrays(params: Params) -> Arrays:
    """Dicts, lists and tuples are kept as they are. Any other pytree becomes a dict of its arrays by their paths."""
    if not _plain(params):
        import jax

        pairs = jax.tree.flatten_with_path(params)[0]
        numeric = ((path, leaf) for path, leaf in pairs if getattr(leaf, "dtype", None) == np.float64)
        params = {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in numeric}
        return pack(params, "params") | {"params_by_path": np.array(True)}
    return pack(params, "params")

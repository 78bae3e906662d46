"""`solve --model`: from the command's settings to a run of one of the other papers' models."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Literal, NamedTuple

import dynamics
from dynamics._support import checks
from dynamics.models.nichani_graphs import MAX_LENGTH
from induction import problems

Name = Literal["ekbote", "nichani", "edelman", "chen", "makkuva"]
STAGE_OPTIONS = ("engine", "step_size", "steps", "time", "samples")
_TRAINING = ("model", "seed", "seeds", "method", "optimizer", "batch", "target", "engine", "samples", "target_kl")
_PRIOR = ("states", "prior", "gamma", "alpha", "kernels", "smoothing", "order")
_GRAPH_LENGTH = 40


def _given(settings: Any, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def _nichani(settings: Any) -> "dynamics.Setup":
    length = checks.integer("length", _GRAPH_LENGTH if settings.length is None else settings.length, 2, MAX_LENGTH)
    parents: Any
    if settings.parents in (None, "random"):
        parents = dynamics.models.random_parents(length, settings.seed)
    elif settings.parents == "chain":
        parents = range(-1, length - 1)
    else:
        parents = problems.parse_scalars(settings.parents, "parents", "-1,0,0,1; or random, or chain")
        if settings.length not in (None, len(parents)):
            raise ValueError(f"--parents has {len(parents)} positions, which --length contradicts; drop it.")
    return dynamics.models.nichani(settings.make_prior(), parents, **_given(settings, "a", "eps"))


def _edelman(settings: Any) -> "dynamics.Setup":
    return dynamics.models.edelman(loss=settings.loss or "cross-entropy", **_given(settings, "states", "length"))


def _chen(settings: Any) -> "dynamics.Setup":
    """The default data are those of the authors' plot of the information."""
    own: dict[str, Any] = {} if settings.kernels else {"order": 2}
    own |= {} if _given(settings, "prior", "gamma", "kernels") else {"prior": "dirichlet", "alpha": 0.3}
    prior = replace(settings, **own | _given(settings, *own)).make_prior()
    heads = min(3, settings.window or 3) if settings.heads is None else settings.heads
    sizes = {"heads": heads, "window": max(3, heads), "degree": min(2, heads)}
    return dynamics.models.chen(prior, **sizes | _given(settings, "length", "window", "degree", "a", "eps"))


def _makkuva(settings: Any) -> "dynamics.Setup":
    given = _given(settings, "q", "e", "w")
    if settings.p is not None:
        numbers = problems.parse_scalars(settings.p, example="0.5")
        given["p"] = numbers[0] if len(numbers) == 1 else settings.p
    return dynamics.models.makkuva(**given)


class Model(NamedTuple):
    """A model's own `options`, its number of `stages`, what it is meant to learn, and the maker of its `Setup`."""

    options: tuple[str, ...]
    stages: int
    goal: str
    make: Callable[[Any], "dynamics.Setup"] | None = None


MODELS = {
    "ekbote": Model((*_PRIOR, "length", "eps", "a", "window", "query", "start", "joint", "p"), 2, "the induction head"),
    "nichani": Model((*_PRIOR, "length", "eps", "a", "parents"), 2, "the causal graph", _nichani),
    "edelman": Model(("states", "length", "loss"), 1, "the bigram", _edelman),
    "chen": Model((*_PRIOR, "length", "eps", "a", "window", "heads", "degree"), 3, "a subset of lags", _chen),
    "makkuva": Model(("p", "q", "e", "w"), 1, "the bigram", _makkuva),
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def refuse_unused(settings: Any) -> None:
    """Refuse, by name, each option that was given and that the model has no use for."""
    model = MODELS[settings.model]
    staged = (f"{name}{number}" for name in STAGE_OPTIONS for number in range(1, model.stages + 1))
    used = {*_TRAINING, *model.options, *staged}
    if unused := _given(settings, *(field.name for field in fields(settings) if field.name not in used)):
        raise ValueError(
            f"The {settings.model} model does not use {', '.join(map(_flag, unused))}; drop that, or change --model. "
            f"It has {model.stages} stage{'s' * (model.stages > 1)} and takes {', '.join(map(_flag, model.options))}."
        )


def _stage(own: "dynamics.Stage", settings: Any, number: int) -> "dynamics.Stage":
    """The model's stage with the user's settings. A length that the user sets replaces its own way to end."""
    given = _given(settings, "engine", "optimizer", "batch", "target")
    given |= {name: value for name in STAGE_OPTIONS if (value := getattr(settings, f"{name}{number}")) is not None}
    bounded = bool(given.keys() & {"steps", "time"})
    if own.objective and (settings.method or given.keys() - {"engine", "samples"}):
        if not bounded:
            raise ValueError("On a schedule of your own this loss has no minimum; give --steps1 or --time1.")
        own = dynamics.Stage()
    return replace(own, **given, until=None if bounded else own.until)


def trained(settings: Any, **options: Any) -> "dynamics.Run | dynamics.Ensemble[Any]":
    """The run of the model, or the ensemble of its seeds. `options` go to `descend`."""
    make = MODELS[settings.model].make
    assert make
    objective, params, own = make(settings)
    stages = [_stage(stage, settings, number) for number, stage in enumerate(own, start=1)]
    method = settings.method or ("gd" if any(stage.steps or stage.step_size for stage in stages) else "flow")
    stages = [replace(stage, objective=stage.objective or objective) for stage in stages]  # --samples is for the end
    given = objective.using(samples=settings.samples, seed=settings.seed), params, stages, method
    if settings.seeds == 1:
        return dynamics.descend(*given, settings.seed, target_kl=settings.target_kl, **options)
    seeds = range(settings.seed, settings.seed + settings.seeds)
    return dynamics.descend_many(*given, seeds, target_kl=settings.target_kl, **options)

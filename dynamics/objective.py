"""`Objective`: a problem, a model and an engine. It is all that solvers and analysis see."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.layout import Layout, Params
from dynamics.data.averaging import Value, summarise
from dynamics.data.problem import Problem
from dynamics.engines import costs, curvature, noise, selection
from dynamics.engines.base import MAX_SAMPLES, Detail, Engine, OutOfReach, Reading
from dynamics.engines.results import Estimate, package, require_finite
from dynamics.engines.task import Scoring, Task
from dynamics.models.ekbote import Ekbote, checked_params
from dynamics.models.window import WindowModel

if TYPE_CHECKING:
    from jaxtyping import Array, Float

MAX_DENSE = 2**13
"""The most parameters for which a dense matrix is made."""


def _hashable(function: Any) -> Any:
    """`function`, wrapped if need be, for compiled code is looked up by it."""
    try:
        hash(function)
    except TypeError:
        return partial(function)
    return function


@lru_cache(maxsize=64)
def _penalty(penalty: Callable[[Params], Any], layout: Layout) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The penalty's value and gradient, and its Hessian times directions, as compiled functions of the vector."""
    import jax

    def value(theta: Any) -> Any:
        result = jax.numpy.asarray(penalty(layout.tree(theta)), float)
        if result.shape:
            raise ValueError(f"The penalty has shape {result.shape}; return one number.")
        return result

    return jax.jit(jax.value_and_grad(value)), jax.jit(
        lambda theta, rows: jax.vmap(jax.linearize(jax.grad(value), theta)[1])(rows)
    )


class Surface:
    """An objective as a function of the parameter vector θ, on one engine.

    Attributes:
        layout: the relation of θ to the parameters.
        engine: what evaluates it.
        seed: the seed of its fixed samples.
    """

    def __init__(self, engine: Engine, layout: Layout, seed: int, penalty: Callable[[Params], Any] | None) -> None:
        self.engine, self.layout, self.seed, self.penalty = engine, layout, seed, penalty
        self._used = engine.task.size

    def _padded(self, rows: Floats) -> Floats:
        if self._used == self.layout.size:
            return rows
        padded = np.zeros((len(rows), self.layout.size))  # zeros that are never read cost nothing
        padded[:, : self._used] = rows
        return padded

    def _of_penalty(self, which: int, *arguments: Floats) -> Any:
        import jax

        assert self.penalty
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, _penalty(self.penalty, self.layout)[which](*arguments))

    def read(self, theta: Floats, detail: Detail = Detail.GRADIENT, seed: int | None = None) -> Reading:
        """Replicates of the loss, the excess and the gradient, on the fixed samples or on those of another `seed`."""
        with np.errstate(all="ignore"):  # an overflow ends in an error below, not in a warning
            losses, gradients = self.engine.read(theta[: self._used], self.seed if seed is None else seed, detail)
        gradients = self._padded(require_finite(Reading(losses, gradients)).gradients)
        if not self.penalty:
            return Reading(losses, gradients)
        value, slope = self._of_penalty(0, theta)
        return require_finite(Reading(losses + np.array([value, 0.0]), gradients + slope))

    def gradient(self, theta: Floats, seed: int | None = None) -> Floats:
        """∇L, (parameters,)."""
        rows = self.read(theta, seed=seed).gradients
        return rows[0] if len(rows) == 1 else rows.mean(axis=0)

    def estimate(self, theta: Floats) -> Estimate:
        """The loss and gradient with their errors."""
        return package(self.read(theta, Detail.ERRORS), self.engine, self.layout)

    def curvature(self, theta: Floats, directions: Floats, detail: Detail = Detail.GRADIENT) -> Floats:
        """The Hessian times each of `directions`, (count, replicates, parameters). `Detail.ERRORS` gives several."""
        used = self._used
        with np.errstate(all="ignore"):
            products = curvature.products(self.engine, theta[:used], self.seed, directions[:, :used], detail)
        products = np.pad(products, ((0, 0), (0, 0), (0, len(theta) - used)))
        if self.penalty:
            products += self._of_penalty(1, theta, directions)[:, None]
        if not np.isfinite(products).all():
            self.read(theta, Detail.LOSSES)  # it names the cause, if that lies in the loss or the gradient
            raise ValueError("The Hessian has a NaN or an infinity; look for a root, a power or a logarithm at 0.")
        return products


class Objective:
    """The population loss of any model on a problem, with its gradient, in float64.

    Args:
        problem: the data.
        predict: a pure JAX function `(params, tokens)`, or a `WindowModel`. `params` is any pytree and `tokens` has
            shape (T+1,). It returns the law f of the next token, (S,), or one for every position, (T+1, S).
        engine: "auto", or a name in `ENGINES`.
        samples: about how many sequences Monte Carlo draws, or kernels the others do. The default suits their cost.
        seed: fixes the draws. The result does not depend on the number of threads.
        loss: `(output, token)` to the cost of that next token, in place of -log(f + ε). It is averaged exactly over
            the token. `excess` and `kl` stay those of the log loss.
        penalty: `params` to a number that is added to the loss.
        logits: whether `predict` returns logits, whose softmax is f.
        mechanism: `params` to whether the model has learnt what it is meant to, and words for what it has learnt.
            It decides between the outcomes "converged" and "stuck". The default is `predict.mechanism`, if any.
        observe: `params` to a dict of arrays for a run's history to keep. The default is `predict.observe`, or else the
            parameters.

    Example:
        >>> import jax, dynamics
        >>> def predict(params, tokens):  # add-α smoothing of what followed the last token before
        ...     counts = (tokens[:-2] == tokens[-1]) @ jax.nn.one_hot(tokens[1:-1], 2) + params["alpha"]
        ...     return counts / counts.sum()
        >>> objective = dynamics.Objective(dynamics.Problem(dynamics.DirichletPrior(2), length=6, eps=1e-12), predict)
        >>> estimate = objective.estimate({"alpha": 1.0})  # the Bayes predictor
        >>> estimate.engine, bool(abs(estimate.grad["alpha"]) < 1e-9)
        ('enumerate', True)
    """

    def __init__(
        self,
        problem: Problem,
        predict: Any,
        engine: str = "auto",
        samples: int | None = None,
        seed: int = 0,
        *,
        loss: Callable[[Any, Any], Any] | None = None,
        penalty: Callable[[Params], Any] | None = None,
        logits: bool = False,
        mechanism: Callable[[Params], tuple[bool, str]] | None = None,
        observe: Callable[[Params], dict[str, Any]] | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(f"problem is {problem!r}; give a dynamics.Problem.")
        for name, function in {"predict": predict, "loss": loss, "penalty": penalty}.items():
            if not callable(function) and (function is not None or name == "predict"):
                raise ValueError(f"{name} is {function!r}; give a function.")
        self.problem = problem
        self.predict = _hashable(
            replace(predict, states=problem.states) if isinstance(predict, WindowModel) else predict
        )
        self.cost, self.penalty, self.logits = _hashable(loss), _hashable(penalty), bool(logits)
        self.mechanism = mechanism or getattr(predict, "mechanism", None)
        self.observe = observe or getattr(predict, "observe", None)
        self._configure(engine, samples, seed)

    def _configure(self, engine: str, samples: int | None, seed: int) -> None:
        self.engine = checks.choice("engine", engine, ("auto", *selection.ENGINES))
        self.samples = None if samples is None else checks.integer("samples", samples, 1, MAX_SAMPLES)
        self.seed = checks.integer("seed", seed, 0)
        self._engines: dict[Layout, list[Engine]] = {}

    def __repr__(self) -> str:
        name = getattr(self.predict, "__name__", None) or type(self.predict).__name__
        return f"Objective({self.problem!r}, {name}, engine={self.engine!r})"

    def using(self, engine: str | None = None, samples: int | None = None, seed: int | None = None) -> "Objective":
        """A copy with another engine, number of samples or seed, where one is given."""
        other = copy.copy(self)
        other._configure(engine or self.engine, samples or self.samples, self.seed if seed is None else seed)
        return other

    def vector(self, params: Params) -> tuple[Layout, Floats]:
        """The layout of `params`, and their checked vector θ."""
        if isinstance(self.predict, Ekbote) and isinstance(params, dict) and params.keys() == {"a", "p"}:
            params = checked_params(self.problem, params["p"], params["a"])
        layout = Layout.of(params)
        return layout, layout.checked(params)

    def scoring(self, layout: Layout) -> Scoring:
        """The model and its loss, on parameters of this `layout`."""
        return Scoring(self.predict, layout, self.cost, self.logits)

    def _surfaces(self, layout: Layout, theta: Floats, calls: int = 1, moving: Any = None) -> list[Surface]:
        engines = self._engines.get(layout) if calls == 1 else None
        if engines is None:
            task = Task(self.problem, self.scoring(layout))
            engines = selection.candidates(task, self.engine, self.samples, calls, theta[: task.size], moving)
        if calls == 1:
            self._engines = {layout: engines}
        return [Surface(engine, layout, self.seed, self.penalty) for engine in engines]

    def surface(self, layout: Layout, theta: Floats, calls: int = 1, moving: Any = None) -> Surface:
        """This objective on the engine that suits about `calls` evaluations, as the entries `moving` leave `theta`."""
        return self._surfaces(layout, theta, calls, moving)[0]

    def estimate(self, params: Params) -> Estimate:
        """The loss, excess, kl and gradient at `params`, each with its standard error."""
        layout, theta = self.vector(params)
        *preferred, last = self._surfaces(layout, theta)
        for surface in preferred:
            with suppress(OutOfReach):  # some limits depend on the point
                return surface.estimate(theta)
        return last.estimate(theta)

    def loss(self, params: Params) -> "Float[Array, '']":
        """The loss on fixed samples as a JAX scalar. `jax.jit` and `jax.grad` work on it."""
        from dynamics.engines import traced

        layout = Layout.of(params)
        surface = self.surface(layout, np.zeros(layout.size))
        return traced.loss(surface.engine, self.seed, layout, self.penalty, params)

    def _dense(self, params: Params) -> tuple[Layout, Floats]:
        layout, theta = self.vector(params)
        if len(theta) > MAX_DENSE:
            raise ValueError(f"A dense matrix on {len(theta):,} parameters is past {MAX_DENSE:,}; use a smaller model.")
        return layout, theta

    def curved_surface(self, layout: Layout, theta: Floats, products: int, moving: Any = None) -> Surface:
        """The surface for so many Hessian-vector `products`: that of `estimate`, unless they would take long on it."""
        surface = self.surface(layout, theta)
        if 2 * products * surface.engine.seconds > costs.CURVATURE:
            surface = self.surface(layout, theta, 2 * products, moving)
        if (seconds := 2 * products * surface.engine.seconds) > costs.LONGEST:
            raise OutOfReach(
                f"{products:,} products with the Hessian would take about {seconds / 3600:.2g} hours; "
                "use fewer samples or parameters, or dynamics.spectrum for the extreme eigenvalues."
            )
        return surface

    def hessian(self, params: Params, *, errors: bool = False) -> Any:
        """The Hessian at `params` on fixed samples, (P, P), in the order of `jax.flatten_util.ravel_pytree`.

        The samples are those of `estimate`, or fewer if they are left to the default and the parameters are many.
        With `errors`, the result is a `Value`: the matrix, and each entry's standard error.
        """
        layout, theta = self._dense(params)
        surface, detail = self.curved_surface(layout, theta, len(theta)), Detail.ERRORS if errors else Detail.GRADIENT
        parts = np.array_split(np.eye(len(theta)), 1 + errors * len(theta) ** 2 // 2**18)
        rows = (summarise(surface.curvature(theta, part, detail).swapaxes(0, 1)) for part in parts)
        result = Value(*((matrix + matrix.T) / 2 for matrix in map(np.concatenate, zip(*rows, strict=True))))
        return result if errors else result.value

    def noise(self, params: Params, sampled: bool = False, *, samples: int | None = None, errors: bool = False) -> Any:
        """The covariance of one independent sequence's gradient at `params`, (P, P), in the order of `hessian`.

        Args:
            sampled: whether the target is a token drawn from the true row, and not the row.
            samples: how many sequences to draw, each with its own kernel, chain and query. The default is what fits in
                about two seconds, from 1,024 to 131,072, or the objective's `samples` if that is more.
            errors: return a `Value`: the matrix, and each entry's standard error.
        """
        layout, theta = self._dense(params)
        gradients = noise.SequenceGradients(Task(self.problem, self.scoring(layout)), sampled)
        if samples is None:
            samples = max(self.samples or 0, gradients.affordable(costs.ESTIMATE, costs.outer_product(len(theta))))
        result = noise.covariance(gradients(theta, samples, self.seed), errors)
        return result if errors else result.value

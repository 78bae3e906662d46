"""The paper's model on the user's own tokens: predictions, gradients and attention maps. Each states its `norm`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.data.problem import Problem
from dynamics.engines.reduced.network import Network
from dynamics.models.ekbote import checked_params
from dynamics.recipe.evaluation import model_of

MAX_MAP = 4097
"""The most tokens for which dense attention maps are made."""


class Prediction(np.ndarray):
    """An array of laws, with the `norm` of the model that gave them. Arithmetic on it gives plain arrays."""

    norm: bool | None

    def __array_finalize__(self, source: Any) -> None:
        self.norm = getattr(source, "norm", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


class Parts(tuple[Any, ...]):
    """A tuple whose entries also have names, with the `norm` of the model that gave them."""

    norm: bool

    @classmethod
    def of(cls, norm: bool, **parts: Any) -> "Parts":
        """The tuple of `parts`."""
        result = cls(parts.values())
        vars(result).update(parts, norm=bool(norm))
        return result


def _checked(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike) -> tuple[Floats, Integers]:
    """θ, without the lags that they are too short for, and the tokens, of which there may be any number."""
    params, checked = checked_params(problem, p, a), checks.tokens(tokens, problem.states)
    return np.append(params["a"], params["p"][: checks.integer("The number of tokens", checked.shape[-1], 2)]), checked


def predict(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, norm: bool = True) -> Prediction:
    """The law f of the next token. It does not include ε. `run.predict(tokens)` uses a run's own p, a and norm.

    Args:
        problem: gives S and the order.
        p: the positional scalars, (J+1,).
        a: the attention scalar.
        tokens: (..., T+1).
        norm: whether layer 2 normalises v_n. It is on by default here, as for a trained model.

    Returns:
        An array (..., S), whose `norm` is the one used.
    """
    theta, checked = _checked(problem, p, a, tokens)
    network = Network(model_of(problem, norm), checked.shape[-1] - 1, theta)
    flat, laws = checked.reshape(-1, 1, checked.shape[-1]), []
    for first in range(0, len(flat), network.at_once):
        batch = flat[first : first + network.at_once]
        laws.append(network.forward(batch[..., :-1])[0].prediction()[np.arange(len(batch)), 0, batch[:, 0, -1]])
    result = np.concatenate(laws).reshape(*checked.shape[:-1], problem.states).view(Prediction)
    result.norm = bool(norm)
    return result


def sequence_gradient(
    problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, target: ArrayLike, norm: bool = False
) -> Parts:
    """The loss ℓ = -Σ_s' target[s'] log(f(s') + ε) of one sequence, and its gradient.

    Args:
        problem: gives S, the order and ε. `p` and `a` are as for `predict`.
        tokens: (T+1,).
        target: the law of the next token, (S,).
        norm: whether layer 2 normalises v_n. It is off by default here, as in `gradient`.

    Returns:
        The tuple (`loss`, `grad_p`, `grad_a`), whose `norm` is the one used.
    """
    (theta, checked), row = _checked(problem, p, a, tokens), checks.finite_array("target", target)
    if checked.ndim != 1 or row.shape != (problem.states,):
        raise ValueError(f"Give one sequence of tokens and a target with {problem.states} entries.")
    joint = np.zeros((1, 1, problem.states, problem.states))
    joint[0, 0, checked[-1]] = row
    network = Network(model_of(problem, norm), len(checked) - 1, theta)
    (loss,), (gradient,) = network.gradient(checked[None, None, :-1], joint, problem.eps)
    grad_p = np.pad(gradient[1:], (0, np.size(p) + 1 - len(theta)))
    return Parts.of(norm, loss=float(loss), grad_p=grad_p, grad_a=float(gradient[0]))


def attention_maps(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, norm: bool = True) -> Parts:
    """Both layers' attention on one sequence, with each position in turn as the query. The arguments are `predict`'s.

    Returns:
        The tuple (`layer_one`, `layer_two`), each (T+1, T+1), whose `norm` is the one used. Entry [n, i] is the weight
        that position n gives position i, and the rows of positions without a key are zero.
    """
    import jax

    theta, checked = _checked(problem, p, a, tokens)
    if checked.ndim != 1 or len(checked) > MAX_MAP:
        raise ValueError(f"tokens has shape {checked.shape}; attention maps take one sequence of up to {MAX_MAP}.")
    with jax.enable_x64(True):
        first, logits = jax.jit(model_of(problem, norm).maps)({"a": theta[0], "p": theta[1:]}, checked)
        second = jax.nn.softmax(logits, where=logits > -np.inf)
    return Parts.of(norm, layer_one=np.array(first), layer_two=np.array(second))

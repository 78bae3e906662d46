"""Two states with flat rows have no finite K. The coefficient A of T·kl ≈ A·log T + B."""

from functools import cache

from sympy import Dummy, Eq, Expr, Integer, Min, Sum, Symbol, cancel, exp, factorial, integrate, log, oo, symbols

from .chain import first_law
from .constant import sharp_constant
from .derivation import Derivation, Step, say
from .dirichlet import SWITCHES, TWO_STATES
from .equations import Equations
from .inputs import bind
from .notation import K, T, beta, eps, k, kl, pi

_WHOLE, _FLOOR, _UNSEEN = symbols("A A_floor A_eps", positive=True)


def _prior_mean(expr: Expr) -> Expr:
    """Over θ_1, and doubled, because either state can be the rare one."""
    return 2 * integrate(cancel(expr), (SWITCHES[1], 0, 1))


@cache
def log_coefficient(start: str = "uniform") -> Derivation:
    """A = lim T·kl/log T for S = 2, Dirichlet(1) rows and the uniform query, with all the weight on lag 1.

    Args:
        start: the law of x_0.

    Returns:
        The results `floor`, the part that the Bayes predictor pays too; `unseen`, the price of smoothing by ε = T^-β
        alone; and their sum `A`. β must be above 1/2, and is 1 unless it is given.

    Example:
        >>> from theory import symbolic
        >>> derived = symbolic.log_coefficient()
        >>> derived.evaluate("A"), derived["floor"]
        (3/4, 1/4)
    """
    enter, leave = SWITCHES
    unroll = Equations().unroller(bind({"pi": TWO_STATES}))
    constant = cancel(sharp_constant().evaluate("K_positive", pi=TWO_STATES))
    pole = cancel(enter * constant).xreplace({enter: Integer(0)})

    rate, ratio = Symbol("lambda", positive=True), Dummy("ratio", positive=True)
    poisson = exp(-rate) * rate**k / factorial(k)
    measure = integrate(poisson, (rate, 0, oo)).simplify()
    never_stays = Sum(measure * ratio**k, (k, 0, oo)).doit().args[0].expr.xreplace({ratio: leave})
    elsewhere = unroll(first_law(start, Integer(0))).xreplace({enter: Integer(0)})
    unseen = _prior_mean(unroll(pi[1, 1]) * elsewhere * never_stays / 2) * Min(beta, 1)

    steps = (
        Step(pi[0, 1], enter, "The two switching probabilities are independent and uniform."),
        Step(pi[1, 0], leave),
        Step(K, constant, say("For one kernel, {} tends to", T * kl)),
        Step(
            _FLOOR,
            _prior_mean(pole),
            say(
                "That has a pole {}, which counts down to {} of order {} and so gives {} times its residue. Either "
                "state can be the rare one. This is sampling error, which the Bayes predictor has too.",
                *(pole / enter, enter, 1 / T, log(T)),
            ),
            "floor",
        ),
        Step(
            Symbol("U"),
            never_stays,
            say(
                "Where {}, the chain enters state 1 a Poisson number {} of times, and each count has measure {} in {}. "
                "It never stays there with chance {}. Summed over the counts, that event has measure",
                *(Eq(enter, rate / T), k, measure, rate, leave**k),
            ),
        ),
        Step(
            _UNSEEN,
            unseen,
            say(
                "If the query is 1, and the first token is not, the model then gives token 1 only {} and a leak of "
                "order {}. That costs {}, where the Bayes predictor pays a constant. The mean is",
                *(Eq(eps, T**-beta), 1 / T, pi[1, 1] * Min(beta, 1) * log(T)),
            ),
            "unseen",
        ),
        Step(_WHOLE, _prior_mean(pole) + unseen, say("So {} grows like {} times", T * kl, log(T)), "A"),
    )
    return Derivation("The logarithm for two flat rows", steps, Equations([(beta, Integer(1))]))

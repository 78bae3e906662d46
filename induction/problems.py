"""From the options that describe a problem to the problem."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import dynamics
from dynamics.data.problem import Query, Start
from induction import stock
from induction.kernel_files import read_kernels
from induction.options import Order, Seed, States

Length = Annotated[float, Option(metavar="T", help="Index of the last token, or inf.")]
Method = Literal["gd", "flow"]


def engine_option(text: str, **options: Any) -> Any:
    """An option that takes an engine's name. A wrong one is refused with the list of them."""
    return Option(metavar="NAME", help=f"{text} A name such as transfer or monte-carlo.", **options)


@dataclass(frozen=True)
class ProblemSettings:
    """The options of every command that works on the reduced model."""

    states: States = None
    length: Length = 256
    prior: Annotated[
        Literal["regular", "dirichlet", "finite"] | None,
        Option(help="Law of the kernel.", show_default="regular, or finite with --kernels"),
    ] = None
    gamma: Annotated[float | None, Option(help="γ of the regular prior.", show_default="0.3")] = None
    alpha: Annotated[float | None, Option(help="Concentration of the Dirichlet rows.", show_default="1")] = None
    kernels: Annotated[Path | None, Option(help="Your kernels: a CSV, TSV, text, .npy, .npz or .json file.")] = None
    smoothing: Annotated[float | None, Option(help="Add this to every count in --kernels.")] = None
    order: Order = None
    window: Annotated[int | None, Option(metavar="J", help="Keep lags 0..J. --length inf needs it.")] = None
    query: Annotated[
        Query | None,
        Option(help="Law of the last token.", show_default="uniform; chain above order 1"),
    ] = None
    start: Annotated[Start, Option(help="Law of the first token.")] = "uniform"
    eps: Annotated[float | None, Option(help="ε inside the logarithm.", show_default="1/(T+1)")] = None
    seed: Seed = 0

    @property
    def _kind(self) -> str:
        return self.prior or ("finite" if self.kernels else "regular")

    def make_prior(self) -> "dynamics.Prior":
        """The prior. An option that it would not use is refused, not ignored."""
        unused = {
            "regular": ("kernels", "smoothing"),
            "dirichlet": ("kernels", "smoothing", "gamma"),
            "finite": ("gamma", "alpha"),
        }
        for name in unused[self._kind]:
            if getattr(self, name) is not None:
                raise ValueError(f"The {self._kind} prior does not use --{name}; drop it, or change --prior.")
        if self._kind != "finite":
            given = {"states": self.states, "alpha": self.alpha, "order": self.order, "gamma": self.gamma}
            options: dict[str, Any] = {
                "states": stock.STATES,
                **{name: value for name, value in given.items() if value is not None},
            }
            if self._kind == "dirichlet":
                return dynamics.DirichletPrior(**options)
            return dynamics.RegularPrior(**{"gamma": stock.GAMMA, **options})
        if self.kernels is None:
            raise ValueError("The finite prior needs its kernels; give --kernels FILE.")
        prior = read_kernels(self.kernels, self.order, self.smoothing)
        if self.states not in (None, prior.states):
            raise ValueError(f"{self.kernels} has {prior.states} states, which --states contradicts; drop it.")
        return prior

    def make_problem(self) -> "dynamics.Problem":
        """The problem."""
        return dynamics.Problem(self.make_prior(), self.length, self.query, self.start, self.eps)

    def resolved(self, problem: "dynamics.Problem") -> dict[str, Any]:
        """These settings with the problem's defaults filled in."""
        of_prior = {name: getattr(problem.prior, name, None) for name in ("states", "order", "gamma", "alpha")}
        of_problem = {name: getattr(problem, name) for name in ("length", "query", "eps")}
        if isinstance(prior := problem.prior, dynamics.FinitePrior):
            of_prior |= {"kernel_count": len(prior.kernels), "read_as": prior.read_as, "labels": prior.labels}
            of_prior["weighted"] = bool(prior.weights.min() < prior.weights.max())
        return {**asdict(self), "prior": self._kind, **of_prior, **of_problem}


def kernel_arrays(prior: "dynamics.Prior") -> dict[str, Any]:
    """A finite prior's kernels, weights and labels, so that a stored run does not depend on their file."""
    from dynamics.solvers import describing

    return describing.kernel_arrays(prior)


def parse_scalars(text: str, option: str = "p", example: str = "0,2,0") -> list[float]:
    """The numbers in `--p "0, 2, 0"`."""
    try:
        return [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError as error:
        raise ValueError(
            f"--{option} is {text!r}; give numbers with commas between them, such as {example}."
        ) from error


def _what_was_read(settings: dict[str, Any]) -> str:
    if "kernel_count" not in settings:
        return ""
    count, labels = settings["kernel_count"], settings["labels"] or ()
    kernels = f"{count:,} {'weighted ' * settings['weighted']}kernel{'s' * (count > 1)} of order {settings['order']}"
    smoothed = f", with {settings['smoothing']:g} added to each" if settings["smoothing"] else ""
    states = f" States: {', '.join(map(repr, labels[:8]))}{', ...' * (len(labels) > 8)}" if labels else ""
    return f"Read {kernels} from {settings['read_as']}{smoothed}.{states}\n"


def describe(settings: dict[str, Any]) -> str:
    """The problem in one line, under a line on the kernels that were read, if any were."""
    shape = ", ".join(f"{name} {settings[name]:g}" for name in ("gamma", "alpha") if settings[name] is not None)
    prior = f"{settings['prior']} prior" + (f" ({shape})" if shape else "")
    sizes = f"S = {settings['states']}, order {settings['order']}, T = {settings['length']}"
    return f"{_what_was_read(settings)}{sizes}, {prior}, {settings['query']} query"

"""The symbols. Each one's name is also its keyword in `Derivation.evaluate`."""

from sympy import Function, IndexedBase, Symbol, symbols

S, T = symbols("S T", integer=True, positive=True)

POSITIONS = n, m = symbols("n m", integer=True, nonnegative=True)
LAGS = j, k, i = symbols("j k i", integer=True, nonnegative=True)
STATES = s, t, r, w = symbols("s t r w", integer=True, nonnegative=True)

# The data: tokens, the target row, the kernel pi[s, t] = π(t|s), its powers P[j, s, t], and the laws μ and q.
x = IndexedBase("x", integer=True)
y, pi, P, mu, q = (IndexedBase(name, positive=True) for name in ("y", "pi", "P", "mu", "q"))
o = IndexedBase("o", nonnegative=True)  # o[s, t] is 1 where π(t|s) = 0, and 0 elsewhere

# The parameters.
p = IndexedBase("p", real=True)
a = Symbol("a", real=True)
eps = Symbol("eps", positive=True)

# The layers.
Z, rho = (IndexedBase(name, positive=True) for name in ("Z", "rho"))
A, v, z, u, b, f = (IndexedBase(name, real=True) for name in "Avzubf")
D = Symbol("D", positive=True)
ell = Symbol("ell", real=True)

# Results. Flow time is tau.
d, g = (IndexedBase(name, real=True) for name in "dg")
L, kl = symbols("L kl", real=True)
C, K, tau, alpha, beta = symbols("C K tau alpha beta", positive=True)


class Partial(Function):
    """∂(first)/∂(second), as the left side of a step."""

    nargs = 2


class Rate(Function):
    """The derivative in flow time, as the left side of a step."""

    nargs = 1


class Mean(Function):
    """An expectation, as the left side of a step."""

    nargs = 1

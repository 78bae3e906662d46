"""The exact population loss at a small size: a closed form at the start of training, and a NumPy function."""

import sympy

from theory import symbolic
from theory.symbolic.notation import a, alpha, p

population = symbolic.population_loss(states=2, length=3, window=1, alpha=alpha)

slope = population.evaluate("grad_a", p=[0, 0], a=0)
print("∂L/∂a at p = 0 and a = 0, for Dirichlet(α) rows:", sympy.factor(slope))

grad_p = sympy.lambdify((p, a), list(population.evaluate("grad_p", alpha=1)), cse=True)
print("∂L/∂p at p = (0, 1) and a = 2, for α = 1:", *grad_p([0.0, 1.0], 2.0))

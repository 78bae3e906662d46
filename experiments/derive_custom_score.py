"""Change layer 2's score and derive the gradient of one sequence again, for any S and T."""

from theory import symbolic
from theory.symbolic.notation import T, n, rho, v, x

score = (v[n, x[T]] / rho[n]) ** 2  # the squared cosine; the paper's scores are norm=False and norm=True
gradients = symbolic.sequence_gradients(score=score)
print(symbolic.as_text(gradients))

point = {"x": [0, 1, 2, 0, 1], "y": [0.2, 0.1, 0.7], "p": [0.0, 1.0, 0.5], "a": 2.0, "eps": 0.01}
print("\nAt one point, dℓ/dp by lag:", [float(gradients.evaluate("grad_p", j=lag, **point)) for lag in range(3)])

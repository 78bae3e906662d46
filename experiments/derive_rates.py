"""The signals and the rate constants of your own kernel, which may hold symbols."""

import sympy

from theory import symbolic

flip = sympy.Symbol("flip", positive=True)
kernel = [[1 - flip, flip], [2 * flip, 1 - 2 * flip]]

for lag in range(3):
    print(f"g_{lag} =", sympy.factor(symbolic.stage1_flow().evaluate("signal", pi=kernel, j=lag)))
print("Stage 2: kl ≈ C exp(-2a) with C =", sympy.factor(symbolic.stage2_flow().evaluate("C", pi=kernel)))
print("T·kl tends to K =", symbolic.sharp_constant().evaluate("K", pi=kernel))

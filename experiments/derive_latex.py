"""Print a LaTeX document of chosen derivations, with a step of your own. Redirect it to a file for pdflatex."""

from theory import symbolic
from theory.symbolic.notation import Mean, g

signals = symbolic.two_state_signals(lags=3, alpha=0.5)
ratio = symbolic.Step(Mean(g[3]) / Mean(g[1]), signals["g[3]"] / signals["g[1]"], note="Lag 3 against lag 1:")

print(symbolic.as_latex(symbolic.stage1_flow(), signals, symbolic.Derivation("The runner-up", (ratio,))))

"""Each claim about the constructions, as a check that can fail. Iterating over a suite runs its checks."""

from theory.circuits.claims.dictionaries import Dictionaries
from theory.circuits.claims.induction_heads import InductionHeads
from theory.circuits.claims.kgrams import Kgrams
from theory.circuits.claims.reduction import Reduction
from theory.circuits.claims.result import Result

__all__ = ["Dictionaries", "InductionHeads", "Kgrams", "Reduction", "Result"]

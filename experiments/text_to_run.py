"""From a text file to a trained run: count its letter bigrams, and train the reduced model on that chain.

Usage: python experiments/text_to_run.py [TEXT_FILE] [--length T] [--quick]
It leaves bigrams.csv in the current folder, which `induction solve --kernels bigrams.csv --smoothing 0.5` reads too.
"""

import argparse
import re
from pathlib import Path

import pandas as pd

import dynamics
import induction

SAMPLE = """
The ferry left the quay at six, before the market had opened and while the gulls still had the harbour to themselves.
A boy in a yellow jacket counted the buoys as they went by, lost his place at the ninth, and began again from one.
His grandmother, who had made the crossing every week for sixty years, did not look up from her puzzle. She knew from
the sound of the engine just where they were: past the breakwater, then the old wreck, then the reach where the tide
runs quickly over the sand. When the boy asked how she could tell what came next, she said that she only thought of what
had come next the last time, and that the sea had not yet found anything better to do than to repeat itself.
"""

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("text", nargs="?", type=Path, help="a UTF-8 text file; by default a short sample")
parser.add_argument("--length", type=int, default=32, help="the sequence length, T")
parser.add_argument("--quick", action="store_true", help="three states (vowel, consonant and space) and two lags")
arguments = parser.parse_args()

text = arguments.text.read_text(encoding="utf-8-sig") if arguments.text else SAMPLE
letters = "_".join(re.findall(r"[^\W\d_]+", text.lower()))  # _ stands for whatever lies between words
if arguments.quick:
    letters = re.sub("[aeiou]", "V", re.sub("[^aeiou_]", "C", letters))

# Reading the text as a loop gives every letter both a row and a column.
counts = pd.crosstab(pd.Series(list(letters), name="from"), pd.Series(list(letters[1:] + letters[:1]), name="to"))
counts.to_csv("bigrams.csv")

prior = induction.read_kernels("bigrams.csv", smoothing=0.5)
print(f"{len(letters):,} characters and {prior.states} states: {' '.join(prior.labels)}")

run = dynamics.solve(dynamics.Problem(prior, arguments.length), "flow", window=2 if arguments.quick else None)
lag = run.attention.argmax()
print(f"{run.outcome}: kl = {run.kl:.4f} ± {run.stderr.kl:.4f}, a = {run.a:.3f}")
print(f"Layer 1 puts {run.attention[lag]:.3f} of its weight on lag {lag}.")

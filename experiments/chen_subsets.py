"""Chen et al.: the surviving subset against their modified information, and their stored run. It draws chen.png.

Usage: python experiments/chen_subsets.py [--quick]
The stored run is of a variant of the model, which is written here as your own would be.
"""

import math
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import dynamics
import paper_figs
import theory

quick = "--quick" in sys.argv
SUBSETS = [(), (1,), (2,), (3,), (1, 2), (1, 3), (2, 3)]
INFORMATION = {(1,): 0.105, (2,): 0.113, (1, 2): 0.142}
STORED = {  # step: the loss, a, and c for the heads {1, 2}
    0: (0.9031, 0.01, 0.01),
    1: (0.8996, 0.0641, 0.01626),
    10: (0.8487, 0.701, 0.1768),
    100: (0.6690, 4.28, 0.3666),
    1000: (0.6507, 7.28, 0.3664),
}

prior = dynamics.DirichletPrior(3, alpha=0.3, order=2)
for subset in SUBSETS[1:]:
    value, error = theory.modified_information(prior, subset, samples=256 if quick else 2**19)
    print(f"I({set(subset)}) = {value:.4f} ± {error:.4f}; published: {INFORMATION.get(subset, 'none')}")
if not quick:
    run = dynamics.descend(*dynamics.models.chen(prior))
    print(run)
    paper_figs.figure("chen", run).savefig("chen.png", dpi=200)


def variant(params, tokens):
    """Head h averages lags h..h+2 and is scaled to unit length. Every position is a key, and f serves as logits."""
    padded = jax.nn.one_hot(jnp.pad(tokens, (5, 0), constant_values=-1), 3, axis=0)
    lagged = {lag: padded[:, 5 - lag : len(tokens) + 6 - lag] for lag in range(1, 6)}  # for positions 0..T+1
    products = {}
    for head, weights in enumerate(jax.nn.softmax(params["w"]), start=1):
        u = sum(weight * lagged[head + index] for index, weight in enumerate(weights))
        u = u * jax.lax.rsqrt((u**2).sum(axis=0) + 1e-30)
        products[head] = (u[:, :-1] * u[:, -1:]).sum(axis=0)
    shares = params["c"] ** 2 / (params["c"] ** 2).sum()
    kernel = sum(shares[index] * math.prod(products[h] for h in subset) for index, subset in enumerate(SUBSETS))
    return padded[:, 5:] @ jax.nn.softmax(params["a"] * kernel)


problem = dynamics.Problem(dynamics.DirichletPrior(3, alpha=0.1, order=2), length=99, eps=1e-100)
objective = dynamics.Objective(problem, variant, logits=True, samples=1024 if quick else None)
start = {"w": np.tile([3, 0.1, 0.1], (3, 1)), "c": np.full(7, 0.01), "a": 0.01}
schedule = [1024] if quick else [2048] * 100 + [128] * 900  # sequences in each step of rate 1
results = {step: [] for step in STORED if step <= len(schedule)}
for seed in range(2 if quick else 4):
    params = start
    for step, samples in enumerate([*schedule, None]):
        if step in results:
            loss = objective.using(seed=seed).estimate(params).loss
            results[step].append((loss, params["a"], params["c"][4], np.delete(abs(params["c"]), 4).max()))
        if samples:
            grad = objective.using(samples=samples, seed=10_000 * seed + step + 100).estimate(params).grad
            params = jax.tree.map(np.subtract, params, grad)

rows = [
    {
        "step": step,
        "quantity": name,
        "stored": stored,
        "ours": ours.mean(),
        "error": ours.std(ddof=1) / len(ours) ** 0.5,
    }
    for step, values in results.items()
    for name, stored, ours in zip(("loss", "a", "c{1,2}"), STORED[step], np.transpose(values), strict=False)
]
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.5f}".format))
if not quick:
    print(f"At step 100 every other c is below {np.max(results[100], axis=0)[3]:.0e}; stored: below 1e-5.")
    errors = np.sqrt(np.diag(objective.noise(start, sampled=True)) / 9000)
    print(f"Their 9,000 sequences leave step 1 an error of {errors[0]:.5f} in a and {errors[5]:.5f} in c.")

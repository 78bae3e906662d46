"""The data: priors, chains, causal graphs, samplers and averages over kernels. It knows nothing of models."""

"""Tuned NumPy paths for the paper's model, `dynamics.models.Ekbote`. They serve no other, and are tested against it.

Their parameter vector θ is a followed by p.
"""

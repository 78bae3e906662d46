"""Training any objective: the flow, gradient descent, stages and runs."""

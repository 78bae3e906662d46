"""Ways to get the population loss and its gradient, behind the interface in `base`. They know nothing of solvers."""

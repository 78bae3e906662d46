"""Speed and memory, as ratios measured in one run. `induction benchmark` runs them."""

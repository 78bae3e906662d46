"""The paper's recipe on top of `Objective` and `descend`: its model, its two stages, and views of the result."""

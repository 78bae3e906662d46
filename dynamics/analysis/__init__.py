"""The landscape of any `Objective`: curvature, stationary points, gradient noise and basins."""

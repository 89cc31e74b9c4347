"""The parts of `auto`: a grid that it cuts itself, a model on that grid, and a planner."""

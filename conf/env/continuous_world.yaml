# @package _global_
# The unit cube in any number of dimensions, with the goal in a corner (Baumann et al.)
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: continuous_world
  dims: 2           # d: the number of dimensions
  step_size: 0.05   # s_step: the length of a move, and the side of the goal
protocol:
  episodes: {default: 5000, 2d: 10000}
  max_steps: null   # null: (1 / step_size)^d, but no more than in 4-D

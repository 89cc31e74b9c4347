# @package _global_
# An env from Gymnasium's registry, or one that you register there (env.id=CartPole-v1)
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: gymnasium
  id: CartPole-v1   # as for gymnasium.make; mine:Car-v0 imports mine.py first
  kwargs: {}        # passed on to gymnasium.make: env.kwargs.NAME=VALUE
  wrappers: []      # innermost first: a dotted name, or {a dotted name: its arguments}
  record: []        # keys of `info`, such as is_success; their last values become columns
  low: null         # bounds of the observations; null: the env's own. inf: the agent finds a scale
  high: null
  actions: null     # for a Box of actions: real, or so many evenly spaced choices on each axis; null: real if the agent can, else 3 or 2
  categories: null  # the dimensions whose numbers are mere names; null: those that are not from a Box
  revision: null    # any text; a new one starts a new run folder
  test_env: copy    # what tests play on. copy: the env as learning has left it; new: a new instance
protocol:
  max_steps: null   # null: the env's own time limit, or else 1000

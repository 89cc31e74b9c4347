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
  low: null         # bounds of the observations; null: the env's own; inf: estimate a scale
  high: null
  actions: null     # for a Box of actions: `real`, or the number of choices on each axis;
                    # null: real if the agent takes real actions, and otherwise 3 or 2
  categories: null  # the dimensions whose values have no order; null: all that are not from a Box
  revision: null    # any text; a new one starts a new run folder
  test_env: copy    # copy: tests play on a copy of the learning env; new: on a new instance
protocol:
  max_steps: null   # null: the env's own time limit, or else 1000

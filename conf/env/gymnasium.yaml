# @package _global_
# Any Gymnasium env with Box observations and Discrete actions (env.id=CartPole-v1)
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: gymnasium
  id: CartPole-v1   # as for gymnasium.make
  kwargs: {}        # passed on to gymnasium.make: env.kwargs.NAME=VALUE
  low: null         # bounds of the observations; null: the env's own
  high: null
protocol:
  max_steps: null   # null: the env's own time limit, or else 1000

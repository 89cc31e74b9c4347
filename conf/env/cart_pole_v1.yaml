# @package _global_
# A compiled twin of Gymnasium's CartPole-v1: balance a pole on a cart
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: cart_pole_v1
protocol:
  max_steps: null   # null: the original's time limit

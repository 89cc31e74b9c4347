# @package _global_
# A compiled twin of Gymnasium's Pendulum-v1: swing a rod up and hold it
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: pendulum_v1
  actions: 3   # evenly spaced torques, ends included
protocol:
  max_steps: null   # null: the original's time limit

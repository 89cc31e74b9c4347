# @package _global_
# A compiled twin of Gymnasium's Acrobot-v1: swing two links up
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: acrobot_v1
protocol:
  max_steps: null   # null: the original's time limit

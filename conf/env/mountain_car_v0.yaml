# @package _global_
# A compiled twin of Gymnasium's MountainCar-v0: drive up a hill
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: mountain_car_v0
protocol:
  max_steps: null   # null: the original's time limit

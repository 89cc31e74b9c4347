# @package _global_
# Swing a two-link pendulum up from hanging at rest (Sutton; Baumann et al.)
defaults:
  - override /protocol@_global_.protocol: learn_test

env:
  code: acrobot
  torque: 1          # the strength of the motor
  dynamics: sutton   # sutton, gymnasium or rl_library
protocol:
  episodes: 40000
  max_steps: 5000
  max_test_steps: 3000

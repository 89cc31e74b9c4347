# CMAC: Sarsa(λ) with replacing traces on any number of tilings (Sutton)
defaults: [_layout, _self_]

code: cmac
tilings: {default: 48, 1d: 10, 2d: 10, 3d: 16, 4d: 16, 5d: 16, 6d: 16, maze: 16}
tiles: {default: 6, 1d: 8, 2d: 8, 3d: 8, 4d: 6, 5d: 4, 6d: 3, maze: 6}   # along each axis of a tiling
learning_rate:       # α: the share of the error by which an update moves the latest prediction
  {default: 0.2, maze: 0.6, tabular: 0.1}
discount: {default: 0.99, mountain_car: 1, MountainCar-v0: 1, puddle_world: 1, acrobot: 1}   # γ
trace_decay: {default: 0.9, tabular: 0.3}   # λ
min_trace: 0.01      # smaller traces are dropped
exploration:         # ε: the chance of a random action while learning
  {default: 0.05, maze: 0.01, mountain_car: 0, MountainCar-v0: 0, puddle_world: 0, acrobot: 0}

search-space:   # for `adaptrl tune`
  tilings: [2, 4, 8, 10, 16, 32, 48]
  tiles:
    tabular: null
    default: [2, 3, 4, 6, 9]
    1d: tag(log, interval(3, 40))
    2d: tag(log, interval(3, 40))
    3d: tag(log, interval(3, 16))
    4d: tag(log, interval(2, 10))
    5d: [2, 3, 4, 5]
    6d: [2, 3, 4]
  learning_rate: tag(log, interval(0.02, 1))
  trace_decay: interval(0, 0.95)

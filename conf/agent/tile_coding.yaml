# Q-learning with tile coding (the baseline of Lanzi and Loiacono)
defaults: [_layout, _self_]

code: tile_coding
tilings: {default: 48, 1d: 4, 2d: 16, 3d: 27, 4d: 16, 5d: 32, 6d: 64}   # t: a d-th power in d-D
resolution:          # r: the offset between tilings
  {default: 0.06, 1d: 0.05, 2d: 0.05, 3d: 0.05, 4d: 0.05, 5d: 0.1, 6d: 0.125,
   mountain_car: 0.025, MountainCar-v0: 0.025}
learning_rate:       # the share of the error by which one update moves the prediction
  {default: 0.2, tabular: 0.1, literal: 0.1}
discount: {default: 0.99, maze: 0.95, continuous_world: 0.95}   # γ
exploration: {default: 0.1, literal: 1}   # p_explr: the chance of a random action while learning
acts_before_update: false   # true: choose the next action before the last step's update, like XCSF

search-space:   # for `adaptrl tune`
  tilings:
    {default: [16, 48, 96], 1d: [1, 2, 4, 8, 16], 2d: [1, 4, 16, 64, 256], 3d: [1, 8, 27, 64],
     4d: [1, 16, 81, 256], 5d: [1, 32], 6d: [1, 64]}
  resolution:
    tabular: null
    default: tag(log, interval(0.03, 0.25))
    1d: tag(log, interval(0.01, 0.25))
    2d: tag(log, interval(0.01, 0.25))
    3d: tag(log, interval(0.025, 0.25))
    4d: tag(log, interval(0.04, 0.34))
    5d: tag(log, interval(0.1, 0.5))
    6d: tag(log, interval(0.125, 0.5))
  learning_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.5))

# Sarsa(λ) on the Fourier basis (Konidaris et al.; a baseline of Baumann et al.)
code: fourier
order:           # the highest frequency along an axis
  {default: 1, 1d: 5, 2d: 5, 3d: 5, 4d: 3, 5d: 2, 6d: 2,
   maze: 20, mountain_car: 20, MountainCar-v0: 20}
learning_rate:   # α; for each feature, it is divided by the norm of that feature's coefficients
  {default: 0.001, mountain_car: 0.005, MountainCar-v0: 0.005}
discount:        # γ
  {default: 0.99, continuous_world: 0.9, mountain_car: 1, MountainCar-v0: 1, acrobot: 1}
trace_decay:     # λ
  {default: 0.9, mountain_car: 0.96, MountainCar-v0: 0.96}
exploration:     # ε; 0 suffices where all rewards are costs, as zero weights are then optimistic
  {default: 0.05, maze: 0, continuous_world: 0, puddle_world: 0, acrobot: 0,
   mountain_car: 0, MountainCar-v0: 0}

search-space:   # for `adaptrl tune`
  order:
    default: [1]
    1d: tag(log, interval(2, 30))
    2d: tag(log, interval(2, 20))
    3d: tag(log, interval(2, 9))
    4d: [1, 2, 3, 4, 5]
    5d: [1, 2, 3]
    6d: [1, 2, 3]
  learning_rate: tag(log, interval(0.0001, 0.03))
  trace_decay: interval(0, 0.98)

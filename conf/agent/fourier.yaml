# Sarsa(λ) on the Fourier basis (Konidaris et al.; a baseline of Baumann et al.)
code: fourier
order:           # the highest frequency along an axis
  {default: 1, 1d: 5, 2d: 5, 3d: 5, 4d: 3, 5d: 2, 6d: 2, mountain_car: 20, MountainCar-v0: 20}
learning_rate:   # α; each feature's is divided by the norm of its coefficients
  {default: 0.001, mountain_car: 0.005, MountainCar-v0: 0.005}
discount:        # γ
  {default: 0.99, continuous_world: 0.9, mountain_car: 1, MountainCar-v0: 1, acrobot: 1}
trace_decay:     # λ
  {default: 0.9, mountain_car: 0.96, MountainCar-v0: 0.96}
exploration: 0   # ε: the chance of a random action while learning

# Sarsa(λ) on the Fourier basis (Konidaris et al.; a baseline of Baumann et al.)
code: fourier
order: {default: 1, 1d: 5, 2d: 5, 3d: 5, 4d: 3, 5d: 2, 6d: 2}   # the highest frequency along an axis
learning_rate: 0.001   # α; each feature's is divided by the norm of its coefficients
discount: {default: 0.99, continuous_world: 0.9, mountain_car: 1, MountainCar-v0: 1, acrobot: 1}   # γ
trace_decay: 0.9       # λ
exploration: 0         # ε: the chance of a random action while learning

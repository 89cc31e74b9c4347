# Reach the corner with noisy moves, around two costly puddles (Sutton)
code: puddle_world
noise: 0.01   # standard deviation of the noise on each axis

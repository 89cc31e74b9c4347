# VQQL: Q-learning on a codebook that Lloyd's algorithm fits first (after Fernández and Borrajo)
code: vqql
codewords: 800              # the number of regions
samples_per_codeword: 50    # the first random walk has this many steps for each codeword
spread: true                # start from codewords far apart; false: evenly spaced along the walk
iterations: 10              # of Lloyd's algorithm
learning_rate: 0.5          # α
discount: {default: 0.99, maze: 0.95, continuous_world: 0.95}   # γ
exploration: 0.05           # ε: the chance of a random action while learning

search-space:   # for `adaptrl tune`
  codewords: tag(log, interval(16, 1024))
  learning_rate: tag(log, interval(0.02, 1))
  exploration: tag(log, interval(0.005, 0.5))

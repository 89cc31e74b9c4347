# Stable-Baselines3's SAC, for real-valued actions; it needs the extra `sb3`
code: sb3
algorithm: SAC
kwargs: {}   # the arguments of SAC, as agent.kwargs.NAME=VALUE; the others keep its defaults

search-space:   # for `adaptrl tune`
  kwargs.learning_rate: tag(log, interval(0.00003, 0.003))
  kwargs.batch_size: [64, 128, 256]
  kwargs.gamma: [0.9, 0.98, 0.99, 0.999]
  kwargs.tau: [0.005, 0.01, 0.02]
  kwargs.learning_starts: [100, 1000]

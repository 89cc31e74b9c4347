# Stable-Baselines3's DQN, for discrete actions; it needs the extra `sb3`
code: sb3
algorithm: DQN
kwargs: {}   # the arguments of DQN, as agent.kwargs.NAME=VALUE; the others keep its defaults

search-space:   # for `adaptrl tune`
  kwargs.learning_rate: tag(log, interval(0.00003, 0.005))
  kwargs.batch_size: [32, 64, 128]
  kwargs.gamma: [0.9, 0.98, 0.99, 0.999]
  kwargs.target_update_interval: [10, 100, 250, 1000, 10000]
  kwargs.train_freq: [1, 4, 16]
  kwargs.exploration_fraction: interval(0.05, 0.5)

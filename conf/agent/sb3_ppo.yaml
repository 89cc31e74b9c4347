# Stable-Baselines3's PPO, for any actions; it needs the extra `sb3`
code: sb3
algorithm: PPO
kwargs: {}   # the arguments of PPO, as agent.kwargs.NAME=VALUE; the others keep its defaults

search-space:   # for `adaptrl tune`
  kwargs.learning_rate: tag(log, interval(0.00003, 0.003))
  kwargs.n_steps: [128, 256, 512, 1024, 2048]
  kwargs.n_epochs: [4, 10, 20]
  kwargs.gamma: [0.9, 0.98, 0.99, 0.999]
  kwargs.gae_lambda: [0.8, 0.9, 0.95, 0.98]
  kwargs.ent_coef: [0.0, 0.001, 0.01]

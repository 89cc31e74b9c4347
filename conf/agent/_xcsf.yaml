# Settings that all XCSF agents share. In the mazes, the values that Lanzi and Loiacono give are
# those of their section 6.1. docs/agents.md lists the ones that they leave open.
population_size: 5000        # N: the most classifiers, counting each copy
learning_rate: 0.2           # β: for error, fitness and action set size
prediction_rate: 0.2         # η: the share of its error by which an update moves a prediction
discount: {default: 0.99, maze: 0.95, continuous_world: 0.95}   # γ
exploration: {default: 0.1, literal: 1}   # p_explr: the chance of a random action while learning
error_threshold:             # ε₀: a lower error is accurate; null: 0.05 × the smallest reward
  {default: null, maze: 0.05, continuous_world: 0.05, mountain_car: 0.05, puddle_world: 0.05,
   acrobot: 0.05}
accuracy_falloff: 0.1        # α: the accuracy just above that threshold
accuracy_power: 5            # ν: how fast the accuracy falls as the error grows further
cover_range: 0.25            # r₀: how far a covering condition reaches to each side
ga: butz_wilson              # whose details the GA follows: butz_wilson, or the authors' xcslib
ga_every: 50                 # θ_GA: learning steps between runs of the GA in an action set
crossover_rate: 0.8          # χ: the probability of crossover
mutation_rate: 0.04          # μ: the probability that a bound, the action, t or r mutates
mutation_range: 0.25         # m₀: how far a mutation may move a bound
inherit_weights: {default: false, literal: true}   # offspring start with their parent's prediction
subsumption: true            # an accurate, more general classifier may absorb an offspring
subsumption_experience: 50   # θ_sub: updates after which a classifier may subsume
deletion_experience: 50      # θ_del: updates after which low fitness counts in deletion
deletion_fraction: 0.1       # δ: the share of the mean fitness that counts as low

search-space:   # for `adaptrl tune`
  prediction_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.5))
  error_threshold: tag(log, interval(0.01, 1))

# Tile coding at all resolutions at once, learned from replay; its defaults name no env
code: multiscale

# Defaults go by the kind of space. `real` has real-valued actions, and `rich` over 10 dimensions.
# `real_rich` has both, as most robots do, and `real_small` has at most 3 dimensions.

# The tilings
tilings: {default: 128, real: 256, real_small: 128, real_rich: 128}
# In bits: a tiling of b bits has about 2^b tiles where the data lie
coarsest: {default: 3, rich: 2, real: 2}
finest: {default: 17, rich: 15, real: 15}
# Fit the tilings to the states seen, each time that the steps have grown by a factor
rescale: true
growth: {default: 2, rich: 1.3, real: 1.3, real_small: 2}
# The learned directions along which each tiling cuts; 0: the axes
directions: {default: 0, rich: 7, real: 12, real_small: 0}
# How far directions lean towards the axes that matter most
focus: {default: 0, rich: 0.5, real: 0}

# Replay
transitions: 500000                            # the steps that it remembers
replay: 10                                     # a sweep learns from this many of them in a row
sweeps: {default: 1, real: 3, real_small: 1}   # after each new step
recency: {default: 2, real_rich: 4}            # a sweep's age is the memory's size × u^recency, for a uniform u
early_replay: 12000                            # step n has this many / (n + 1250) sweeps, if those are more
replay_episodes: true                          # go through each episode again, backwards, when it ends

# Learning: α, γ and λ
learning_rate: {default: 0.6, tabular: 0.1, rich: 0.3, real: 0.6, real_small: 0.5, real_rich: 0.5}
discount: {default: 0.993, real: 0.99}
trace_decay: {default: 0.85, tabular: 0.2, real: 0.8, real_small: 0.85}
# After n steps, α and ε are divided by (1 + n / 10000) to this power
rate_decay: {default: 0.5, real_rich: 0.35}
# The share of an update that the other choices get too
sharing: {default: 0.8, tabular: 0.4}
# How fast a real action follows a good surprise
peak_rate: 0.04
# Whether rarely visited tiles take a larger share of each update
favour_rare: {default: true, real: false}
# The share of a non-greedy action's loss that is put back into the return
correction: {default: 0.4, real_small: 0, real_rich: 0}
# The frozen policy averages the weights over about this share of the steps
averaging: {default: 0.1, real: 0.07}

# Exploring. ε is the chance of beginning to hold a random action
exploration: {default: 0.04, real: 0.005, real_small: 0.04, real_rich: 0.01}
# The most steps for which it is held; fewer if the last episode reached a terminal state (null: the same)
longest_repeat: {default: 30, real: 4, real_small: 30}
short_repeat: 4
# The sd of what is added to a real action at first, in halves of its range
noise: {default: 0.33, real_small: 1.5, real_rich: 0.4}
# The correlation of that noise from step to step
persistence: {default: 0, real: 0.6, real_small: 0.9, real_rich: 0}

search-space:   # for `adaptrl tune`
  finest: interval(9, 20)
  learning_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.2))

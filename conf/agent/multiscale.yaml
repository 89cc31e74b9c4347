# Tile coding at all resolutions at once, learned from replay; its defaults name no env
code: multiscale

# The tilings
tilings: 128
coarsest: {default: 3, rich: 2}      # in bits: a tiling of b bits has about 2^b tiles where the data lie
finest: {default: 17, rich: 15}
directions: {default: 0, rich: 12}   # the learned directions along which each cuts; 0: the axes
rescale: true                        # fit the tilings to the states seen,
growth: {default: 2, rich: 1.3}      # each time that the steps have grown by this factor

# Replay
transitions: 500000                  # the steps that it remembers
replay: 10                           # a sweep learns from this many of them in a row
sweeps: {default: 1, rich: 3}        # after each new step
early_replay: 12000                  # step n has this many / (n + 1250) sweeps, if those are more
replay_episodes: true                # go through each episode again, backwards, when it ends

# Learning
learning_rate: {default: 0.6, tabular: 0.1}             # α
rate_decay: 0.5                                         # after n steps, α and ε are divided by (1 + n / 10000) to this power
sharing: {default: 0.8, real: 0.6, tabular: 0.4}        # the share of an update that the other actions get too
peak_rate: 0.07                                         # how fast a real action follows a good surprise
favour_rare: {default: true, rich: false}               # rarely visited tiles take a larger share of each update
discount: {default: 0.993, real: 0.99}                  # γ
trace_decay: {default: 0.85, real: 0.8, tabular: 0.2}   # λ
correction: {default: 0.4, real: 0}                     # the share of a non-greedy action's loss that is put back into the return
averaging: 0.1                                          # the frozen policy averages the weights over about this share of the steps

# Exploring
exploration: {default: 0.04, real: 0.02}   # ε: the chance of beginning to hold a random action
longest_repeat: {default: 30, rich: 4}     # the most steps for which it is held
short_repeat: 4                            # or so many, if the last episode reached a terminal state; null: the same
noise: 0.4                                 # the sd of what is added to a real action, in halves of its range, at first

search-space:   # for `adaptrl tune`
  finest: interval(9, 20)
  learning_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.2))

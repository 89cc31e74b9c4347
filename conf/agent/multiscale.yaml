# Tile coding at all resolutions at once, learned from replay; its defaults name no env
code: multiscale
tilings: 128
coarsest: 3             # in bits: a tiling of b bits has about 2^b tiles where the data lie
finest: 17
rescale: true           # fit the tilings to the states seen, each time that their number doubles
replay: 10              # remembered steps to learn from after each new one
early_replay: 12000     # step n does that this many / (n + 1250) times, and at least once
replay_episodes: true   # go through each episode again, backwards, when it ends
transitions: 500000     # how many it remembers
sharing: {default: 0.8, tabular: 0.4}   # the share of an update that the other actions get too
learning_rate: {default: 0.6, tabular: 0.1}   # α
favour_rare: true       # rarely visited tiles take a larger share of each update
rate_decay: 0.5         # after n steps, α and ε are divided by (1 + n / 10000) to this power
discount: 0.993         # γ
trace_decay: {default: 0.85, tabular: 0.2}   # λ
correction: 0.4         # the share of a non-greedy action's loss that is put back into the return
exploration: 0.04       # ε: the chance of beginning to hold a random action
longest_repeat: 30      # the most steps for which it is held
short_repeat: 4         # or so many, if the last episode reached a terminal state; null: the same
averaging: 0.1          # the frozen policy averages the weights over about this share of the steps

search-space:   # for `adaptrl tune`
  finest: interval(9, 20)
  learning_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.2))

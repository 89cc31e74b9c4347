# Tile coding at all resolutions at once, learned from replay; its defaults name no env
code: multiscale

# docs/auto.md explains the parts. The defaults depend on the kind of space:
#   tabular      only categories
#   rich         over 10 dimensions
#   real         real-valued actions
#   real_rich    real-valued actions and over 10 dimensions, as most robots have
#   real_small   real-valued actions and at most 3 dimensions

# The tilings
tilings: {default: 128, real: 256, real_small: 128, real_rich: 128}
# The range of resolutions, in bits: a tiling of b bits has about 2^b tiles where the states lie
coarsest: {default: 3, rich: 2, real: 2}
finest: {default: 17, rich: 15, real: 15}
# Refit the tilings to the remembered states whenever the step count has grown by `growth` times
rescale: true
growth: {default: 2, rich: 1.3, real: 1.3, real_small: 2}
# The number of learned directions along which each tiling cuts; 0: cut along the axes
directions: {default: 0, rich: 7, real: 12, real_small: 0}
# How far directions lean towards the axes that matter most
focus: {default: 0, rich: 0.5, real: 0}

# Replay. A sweep learns from consecutive steps in the memory, in reverse order.
transitions: 500000                            # the number of steps in the memory
replay: 10                                     # the number of steps in a sweep
sweeps: {default: 1, real: 3, real_small: 1}   # the number of sweeps after each new step
# Higher values favour recent steps: a sweep starts (memory size × u^recency) steps ago, u ~ U(0, 1)
recency: {default: 2, real_rich: 4}
# More sweeps early in a run: step n has at least early_replay / (n + 1250) of them
early_replay: 12000
# When an episode ends, replay all of it in reverse
replay_episodes: true

# Learning: α, γ and λ
learning_rate: {default: 0.6, tabular: 0.1, rich: 0.3, real: 0.6, real_small: 0.5, real_rich: 0.5}
discount: {default: 0.993, real: 0.99}
trace_decay: {default: 0.85, tabular: 0.2, real: 0.8, real_small: 0.85}
# After n steps, α and ε are divided by (1 + n / 10000) to this power
rate_decay: {default: 0.5, real_rich: 0.35}
# With discrete actions, the share of an update that the actions not taken get too
sharing: {default: 0.8, tabular: 0.4}
# How fast the greedy real action moves towards an action that did better than expected
peak_rate: 0.04
# Whether rarely visited tiles take a larger share of each update
favour_rare: {default: true, real: false}
# The share of a non-greedy action's loss that is put back into the return
correction: {default: 0.4, real_small: 0, real_rich: 0}
# The frozen policy averages the weights over about this share of the steps
averaging: {default: 0.1, real: 0.07}

# Exploring. ε is the chance of beginning to hold a random action
exploration: {default: 0.04, real: 0.005, real_small: 0.04, real_rich: 0.01}
# The most steps for which that action is held
longest_repeat: {default: 30, real: 4, real_small: 30}
# The same limit if the previous episode reached a terminal state; null: longest_repeat
short_repeat: 4
# The initial sd of the noise that is added to a real action; 1 is half the action's range
noise: {default: 0.33, real_small: 1.5, real_rich: 0.4}
# The correlation of that noise from step to step
persistence: {default: 0, real: 0.6, real_small: 0.9, real_rich: 0}

search-space:   # for `adaptrl tune`
  finest: interval(9, 20)
  learning_rate: tag(log, interval(0.05, 1))
  exploration: tag(log, interval(0.005, 0.2))

# Adaptive tile coding: one tile, halved wherever that pays (after Whiteson, Taylor and Stone)
code: adaptive_tiles
patience: 150        # p: split after so many updates in which no tile's error reached a new low
criterion: value     # value: split where the halves' values differ most;
                     # policy: where a half would most often choose another action
width_power: 3       # a split's gain is weighted by this power of the tile's width; null: not at all
max_tiles: 1000      # splitting stops at this many tiles
learning_rate: 0.4   # α
discount: {default: 0.99, maze: 0.95, continuous_world: 0.95}   # γ
exploration: 0.3     # ε: the chance of a random action while learning

search-space:   # for `adaptrl tune`
  patience: tag(log, interval(10, 3000))
  criterion: [policy, value]
  learning_rate: tag(log, interval(0.02, 1))
  exploration: tag(log, interval(0.005, 0.5))

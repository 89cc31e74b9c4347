# Plans on a learned model, over a grid that it cuts itself; the same defaults for every env
code: auto
discount: 0.99        # γ
optimism: 0.3         # how many imagined transitions to the best state each cell and action has
transitions: 500000   # the number of steps that it remembers; this also limits the grid's size
retrace: true         # if a start recurs, repeat the best episode from it, and try detours

search-space:   # for `adaptrl tune`
  discount: [0.95, 0.98, 0.99, 0.995]
  optimism: tag(log, interval(0.03, 3))

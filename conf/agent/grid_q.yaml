# Q(λ) on a uniform grid (the baseline of Baumann et al.)
defaults: [_q_lambda, _self_]

code: grid_q
bins: {default: 3, 1d: 20, 2d: 20, 3d: 10}   # along each dimension
offset: 0   # shifts all edges down by this share of a bin; with 3 bins, 0.5 centres an edge
# For each axis, the central share of its range that is split into bins; null: the whole range.
# With the paper's whole ranges of velocity, the acrobot at torque 1 never leaves the centre cell.
spans:
  {default: null, acrobot: [1, 1, 0.03, 0.03]}

# The paper gives no learning parameters: on the acrobot, these are GNG-Q+'s.
trace_decay: {default: 0.9, tabular: 0.5, literal: 0}   # λ; the paper names plain Q-learning
rate_decay: {tabular: 0.5}
own_rates: true
bootstrap_at_goal: {continuous_world: false}

search-space:   # for `adaptrl tune`
  bins:
    tabular: null
    default: [2, 3, 4]
    1d: tag(log, interval(4, 100))
    2d: tag(log, interval(4, 100))
    3d: tag(log, interval(3, 30))
    4d: tag(log, interval(3, 20))

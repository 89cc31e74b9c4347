# GNG-Q: Q-learning on a growing neural gas, the predecessor of GNG-Q+ (Baumann et al.)
defaults: [_q_lambda, _self_]

code: gng_q
insert_every: 1000            # λ_insert: steps between two new neurons
max_age: 300                  # age_max: older connections are removed
move_rate: 0.05               # ε_b: how far a neuron moves towards the states seen in its region
neighbour_move_rate: 0.0006   # ε_n: how far that neuron's neighbours move
error_decay: 0.9999           # β: each step multiplies the neurons' errors by this
# Move and add neurons only while the sum of the errors exceeds the number of neurons
stopping_rule: {default: true, literal: false}

# Section 5.4: plain Q-learning at a constant rate.
learning_rate: 0.1
rate_offset: 0
rate_decay: 0
discount: 0.95
trace_decay: 0
exploration: 0.05
random_ties: true
tie_tolerance: 0
own_rates: false
bootstrap_at_goal:   # Equation 1 has no terminal case
  {default: false, continuous_world: false, acrobot: false, literal: {continuous_world: true}}

search-space:   # for `adaptrl tune`
  insert_every: tag(log, interval(100, 10000))
  learning_rate: tag(log, interval(0.02, 1))
  rate_decay: null
  trace_decay: null

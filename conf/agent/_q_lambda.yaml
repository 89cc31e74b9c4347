# What GNG-Q, GNG-Q+ and the grid share. On the continuous world and the acrobot the values are
# those of Baumann et al., section 5.3. The defaults are ours, for shorter runs on other envs.
learning_rate: 1   # α = learning_rate / (rate_offset + visits^ω)
rate_offset: {default: 0, literal: 1}   # 0 in Algorithm 2, and 1 in section 4.1
rate_decay: {default: 0.2, continuous_world: 0.55, acrobot: 0.55, mountain_car: 0.55}   # ω
discount: {default: 0.99, maze: 0.95, continuous_world: 0.9, acrobot: 0.9}   # γ
trace_decay: 0.9   # λ
exploration: {default: 0.1, continuous_world: 0.01, acrobot: 0.01}   # ε: the chance of a random action

# Where we depart from the paper. GNG-Q+ adds the literal entries of the last two.
tie_tolerance:   # this near to the best counts as greedy; null: 0.001 of the smallest reward
  {default: null, maze: 0.001, continuous_world: 0.001, mountain_car: 0.001, puddle_world: 0.001,
   acrobot: 0, literal: 0}
cut_traces_first: true                                # exploring cuts the traces before the update
own_rates: {default: true, continuous_world: false}   # each pair of a trace learns at its own α

# What the paper leaves open:
random_ties: {default: true, acrobot: false, literal: true}   # false: the first of the best actions
bootstrap_at_goal: {default: false, continuous_world: true, acrobot: true}

search-space:   # for `adaptrl tune`
  rate_decay: interval(0, 0.8)
  trace_decay: interval(0, 0.95)
  exploration: tag(log, interval(0.005, 0.5))

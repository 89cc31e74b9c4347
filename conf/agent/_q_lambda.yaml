# Settings that GNG-Q, GNG-Q+ and the grid share. In this first block, the values for the
# continuous world and the acrobot are from Baumann et al., section 5.3. The others are ours.
learning_rate: 1   # α = learning_rate / (rate_offset + visits^ω)
rate_offset: {default: 0, literal: 1}   # 0 in Algorithm 2, and 1 in section 4.1
rate_decay: {default: 0.2, continuous_world: 0.55, acrobot: 0.55, mountain_car: 0.55}   # ω
discount: {default: 0.99, maze: 0.95, continuous_world: 0.9, acrobot: 0.9}   # γ
trace_decay: 0.9   # λ
exploration: {default: 0.1, continuous_world: 0.01, acrobot: 0.01}   # ε: the chance of a random action

# Where we depart from the paper. gng_q_plus.yaml turns the last two off under reading=literal.
# An action whose value is this near the best counts as greedy; null: 0.001 × the smallest reward
tie_tolerance:
  {default: null, maze: 0.001, continuous_world: 0.001, mountain_car: 0.001, puddle_world: 0.001,
   acrobot: 0, literal: 0}
# After an exploratory action, cut the traces before the update; false: after it
cut_traces_first: true
# Each state-action pair of a trace learns at its own α; false: at that of the latest pair
own_rates: {default: true, continuous_world: false}

# What the paper leaves open:
random_ties: {default: true, acrobot: false, literal: true}   # false: the first of the best actions
# The target of a step into a terminal state still includes that state's value
bootstrap_at_goal: {default: false, continuous_world: true, acrobot: true}

search-space:   # for `adaptrl tune`
  rate_decay: interval(0, 0.8)
  trace_decay: interval(0, 0.95)
  exploration: tag(log, interval(0.005, 0.5))

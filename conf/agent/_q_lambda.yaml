# What GNG-Q, GNG-Q+ and the grid share. The values are those of Baumann et al., section 5.3.
learning_rate: 1         # α = learning_rate / visits^ω
rate_decay: 0.55         # ω
discount: 0.9            # γ
trace_decay: 0.9         # λ
exploration: 0.01        # ε: the chance of a random action while learning
# Readings of points that the paper leaves open:
random_ties: {default: true, acrobot: false}     # false: the first of the best actions
tie_tolerance: {default: 0.001, acrobot: 0}      # an action this near to the best counts as greedy
cut_traces_first: true                           # an exploratory action cuts traces before its update
own_rates: {default: true, continuous_world: false, maze: false}   # each pair of a trace learns at its own α
bootstrap_at_goal: {default: false, continuous_world: true, acrobot: true}

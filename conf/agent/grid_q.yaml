# Q(λ) on a uniform grid (the baseline of Baumann et al.)
defaults: [_q_lambda, _self_]

code: grid_q
bins: {default: 3, 1d: 20, 2d: 20, 3d: 10}   # along each dimension
offset: 0   # moves all edges down by this share of a bin; with 3 bins, 0.5 puts one in the middle

# The paper gives no learning parameters: these are GNG-Q+'s on the acrobot.
discount: {default: 0.99, acrobot: 0.9}
own_rates: true
bootstrap_at_goal: {default: false, acrobot: true, continuous_world: false}

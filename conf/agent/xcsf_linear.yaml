# Wilson's XCSF, with constant, linear or quadratic prediction
defaults: [_xcsf, _self_]

code: xcsf_linear
prediction: linear  # constant, linear or quadratic
update: nlms        # nlms: normalised LMS, at prediction_rate; rls: recursive least squares
constant_input: 1   # x₀: the constant term's input
rls_variance: 1000  # δ: a new classifier's covariance matrix is δ·I
rls_drift: 0.1      # added to that matrix's diagonal after each update, to follow moving targets
inherit_weights: true
exploration: 0.3    # at 0.1, a few seeds learn a flat value before they ever find the goal
# Smaller in 2-D than in Lanzi and Loiacono, whose wider conditions all reach across a maze's walls.
cover_range: {default: 0.25, 2d: 0.1}
mutation_range: {default: 0.25, 2d: 0.05}

# GNG-Q+: Q(λ) on a growing neural gas that clones unsettled neurons (Baumann et al.)
defaults: [_q_lambda, _self_]

code: gng_q_plus
insert_every:         # λ_insert: least number of episodes between two new neurons
  {default: 4, continuous_world: 40, acrobot: 40, mountain_car: 20}
max_age: 300          # age_max: older connections are removed
move_rate: 0.05       # ε_b: how far a neuron moves towards the states seen in its region
move_threshold: 1     # Δ: a neuron moves only if its error is above this
error_decay: 0.9999   # β: each step multiplies the neurons' errors by this
perturbation: 0.01    # a clone and its original are each displaced by up to this
inherit_visits:       # a clone keeps the visit counts
  {default: false, continuous_world: true, literal: true}
forget_errors:        # clear errors after λ_insert episodes without insertion
  {default: false, acrobot: true, literal: false}

# Added to the entries in _q_lambda.yaml. They are here so that grid_q does not get them.
random_ties: {mountain_car: false}
tie_tolerance: {mountain_car: 0}
cut_traces_first: {default: true, literal: false}
own_rates: {literal: false}

search-space:   # for `adaptrl tune`
  insert_every: tag(log, interval(1, 100))

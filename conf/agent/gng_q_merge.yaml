# GNG-Q+ that merges neighbouring regions whose Q-vectors agree (Baumann et al.'s future work)
defaults: [gng_q_plus, _self_]

code: gng_q_merge
merge_every:        # a merge waits for this many episodes in which no new neuron was needed
  {default: 12, continuous_world: 120, acrobot: 42, mountain_car: 60}
merge_tolerance:    # how far two Q-vectors may differ, as a share of the range of all values
  {default: 0.03, acrobot: 0.0005}
rare_share: 0.008   # a neuron with less than this share of its neighbour's visits merges anyway

search-space:   # for `adaptrl tune`
  merge_tolerance: tag(log, interval(0.0001, 0.3))

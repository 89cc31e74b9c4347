# @package _global_
# GNG-Q+ in 2-D by episodes between insertions (Baumann et al., Figure 3)
seeds: 30
hydra:
  sweeper:
    params:
      env: continuous_world
      agent: gng_q_plus
      agent.insert_every: 10,20,30,40,50

# @package _global_
# GNG-Q against GNG-Q+ in 2-D (Baumann et al., Figures 4 to 7)
seeds: 100
hydra:
  sweeper:
    params:
      env: continuous_world
      agent: gng_q,gng_q_plus
      agent.discount: 0.95
      agent.exploration: 0.05

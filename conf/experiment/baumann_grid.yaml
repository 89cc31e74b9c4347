# @package _global_
# A uniform grid on the acrobot (Baumann et al., Figure 11)
seeds: 100
hydra:
  sweeper:
    params:
      env: acrobot
      env.torque: 1,2,5
      agent: grid_q
      agent.offset: 0,0.5

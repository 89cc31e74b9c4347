# @package _global_
# GNG-Q+ on the acrobot (Baumann et al., Figures 9 and 10)
seeds: 100
hydra:
  sweeper:
    params:
      env: acrobot
      env.dynamics: sutton,rl_library
      env.torque: 1,2,5
      agent: gng_q_plus

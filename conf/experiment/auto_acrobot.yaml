# @package _global_
# auto beside each paper's best agent, on the acrobot
seeds: 30
protocol:
  episodes: 2000
hydra:
  sweeper:
    params:
      env: acrobot
      env.torque: 1,2,5
      agent: auto,xcsf_rtc,gng_q_plus

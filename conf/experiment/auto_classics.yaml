# @package _global_
# auto beside each paper's best agent, on the mountain car and in the puddle world
seeds: 30
hydra:
  sweeper:
    params:
      env: mountain_car,puddle_world
      agent: auto,xcsf_rtc,gng_q_plus

# @package _global_
# auto beside each paper's best agent, in the mazes
seeds: 30
hydra:
  sweeper:
    params:
      env: gridworld,maze1,maze2,maze3,maze4
      agent: auto,xcsf_rtc,gng_q_plus

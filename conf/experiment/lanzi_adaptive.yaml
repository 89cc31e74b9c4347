# @package _global_
# XCSF that evolves its tilings, its resolution or both (Lanzi and Loiacono, Table 4)
seeds: 10
hydra:
  sweeper:
    params:
      env: maze1,maze2,maze3,maze4
      agent: xcsf_tc,xcsf_rc,xcsf_rtc

# @package _global_
# Tile coding and XCSF-C by number of tilings (Lanzi and Loiacono, Table 1)
seeds: 10
hydra:
  sweeper:
    params:
      env: maze1,maze2,maze3,maze4
      agent: tile_coding,xcsf_c
      agent.tilings: 1,4,16,64,256

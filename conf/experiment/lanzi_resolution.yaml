# @package _global_
# Tile coding by resolution (Lanzi and Loiacono, Table 3)
seeds: 10
hydra:
  sweeper:
    params:
      env: maze1,maze2,maze3,maze4
      agent: tile_coding
      agent.resolution: 0.0125,0.025,0.05,0.1,0.2

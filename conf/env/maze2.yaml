# MazeWorld with two walls (a reconstruction of the paper's Maze2)
defaults: [gridworld, _self_]

obstacles:
  - [0.44, 0, 0.46, 0.85]
  - [0.74, 0.15, 0.76, 1]

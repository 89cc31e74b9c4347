# MazeWorld with one wall (a reconstruction of the paper's Maze1)
defaults: [gridworld, _self_]

obstacles:
  - [0.74, 0.10, 0.76, 1]

# MazeWorld with two nested corners (a reconstruction of the paper's Maze3)
defaults: [gridworld, _self_]

obstacles:
  - [0.84, 0.55, 0.86, 1]
  - [0.45, 0.54, 0.86, 0.56]
  - [0.24, 0.25, 0.26, 1]
  - [0.45, 0.24, 1, 0.26]

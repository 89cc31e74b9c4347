# @package _global_
# MazeWorld with four walls to wind through (a reconstruction of the paper's Maze4)
defaults: [gridworld, _self_]

env:
  obstacles:
    - [0.24, 0, 0.26, 0.85]
    - [0.44, 0.15, 0.46, 1]
    - [0.64, 0, 0.66, 0.85]
    - [0.84, 0.15, 0.86, 1]
protocol:
  episodes: {default: 2000}   # a mapping, so that reading=literal keeps its 600 episodes

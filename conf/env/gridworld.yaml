# @package _global_
# The unit square with the goal in a corner: MazeWorld without obstacles
env:
  code: maze
  obstacles: []     # closed rectangles [x0, y0, x1, y1]
  step_size: 0.05   # s: the length of a move, and the side of the goal

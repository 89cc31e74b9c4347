# Settings that cmac and tile_coding share, for many dimensions (see docs/agents.md)
axes:          # the number of axes that one tiling spans; null: all
  {default: 3, 7d: 4, 8d: 4, 9d: 4, 1d: null, 2d: null, 3d: null, 4d: null, 5d: null, 6d: null}
max_weights:   # hash the tiles if they need more weights; null: a full table if the box is bounded
  {default: 2097152, 1d: null, 2d: null, 3d: null, 4d: null, 5d: null, 6d: null}
# Size the tiles by the first states, not by the bounds. `loose`: Gymnasium's bounds, above 6-D.
rescale: {default: false, loose: true}

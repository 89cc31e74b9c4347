# XCSF-RTC: tile coding prediction; evolves conditions, tilings and resolution
defaults: [_xcsf, _self_]

code: xcsf_tiles
tilings: null      # t; null: evolved, among 1, 2^d, 4^d, ... up to max_tilings
max_tilings: {default: 1, 1d: 16, 2d: 256, 3d: 512, 4d: 256, 5d: 32, 6d: 64}
resolution: null   # r; null: evolved, among min_resolution and its doubles up to max_resolution
min_resolution: {default: 0.5, 1d: 0.0125, 2d: 0.0125, 3d: 0.05, 4d: 0.1, 5d: 0.2, 6d: 0.2}
max_resolution: {default: 1, 1d: 0.1, 2d: 0.1, 3d: 0.1, 4d: 0.2, 5d: 0.4, 6d: 0.4}
max_tile_width:    # the widest that an evolved tile may be; our repair, not the paper's
  {default: 1, 1d: 0.4, 2d: 0.4, 3d: 0.4, 4d: 0.4, 5d: 0.4, 6d: 0.4, literal: null}

# The paper leaves these open. The literal entries come closest to its numbers.
prediction_rate: {default: 0.2, literal: 0.3}
ga: {default: butz_wilson, literal: xcslib}

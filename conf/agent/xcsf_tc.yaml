# XCSF-TC: tile coding prediction; evolves conditions and tilings
defaults: [xcsf_rtc, _self_]

resolution: {default: 0.5, 1d: 0.05, 2d: 0.05, 3d: 0.05, 4d: 0.1, 5d: 0.2, 6d: 0.2}
min_resolution: null
max_resolution: null

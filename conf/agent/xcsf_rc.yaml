# XCSF-RC: tile coding prediction; evolves conditions and resolution
defaults: [xcsf_rtc, _self_]

tilings: {default: 1, 1d: 4, 2d: 16, 3d: 27, 4d: 16, 5d: 32, 6d: 64}
max_tilings: null

# Wilson's XCSF, with linear prediction
defaults: [_xcsf, _self_]

code: xcsf_linear
constant_input: 1   # x₀
inherit_weights: true

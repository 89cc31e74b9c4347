# 10 learning episodes, then 250 greedy tests that change nothing (Baumann et al.)
defaults: [alternating, _self_]

test_every: 10
tests: {default: 250, gymnasium: 5}
frozen_tests: true

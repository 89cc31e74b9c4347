# `protocol` comes first, so that an env can pick its own and set its length.
defaults:
  - _self_
  - protocol: alternating
  - env: maze1
  - agent: xcsf_rtc

reading: default        # literal: the papers' agents as printed; it only chooses defaults
seeds: 1                # how many seeds
first_seed: 0           # counted from which
workers: null           # seeds at a time; null: the cores that this process may use
out: runs               # the results folder
init: null              # a run folder: each seed goes on learning from its agent there
force: false            # true: compute finished seeds again; stale: only the stale ones
reuse: false            # true: use what earlier commands stored with your own code
checkpoint_every: 30    # seconds between checkpoints of a long seed
tensorboard: false      # true: also write each seed's curves for TensorBoard, as they come

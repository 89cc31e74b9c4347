# `protocol` comes first, so that an env can pick its own and set its length.
defaults:
  - _self_
  - protocol: alternating
  - env: maze1
  - agent: xcsf_rtc

reading: default        # literal: the papers' agents as printed (docs/agents.md, Two readings)
seeds: 1                # how many seeds
first_seed: 0           # the number of the first seed
workers: null           # seeds that run in parallel; null: one for each usable core
out: runs               # the results folder
init: null              # a run folder: each seed starts from that run's saved agent
force: false            # true: compute finished seeds again; stale: only the stale ones
reuse: false            # true: reuse stored seeds even if the agent or env is your own code
checkpoint_every: 30    # seconds between checkpoints of a long seed
tensorboard: false      # true: also write each seed's curves for TensorBoard while it runs

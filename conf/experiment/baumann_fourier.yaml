# @package _global_
# GNG-Q+ against the Fourier basis in 3-D (Baumann et al., Figure 8)
seeds: 100
hydra:
  sweeper:
    params:
      env: continuous_world
      env.dims: 3
      agent: gng_q_plus,fourier

# Slurm, with room for a long seed: a job that is pre-empted or out of time is queued again,
# and goes on from its checkpoints.
defaults: [submitit_slurm, _self_]

timeout_min: 240
max_num_timeout: 10
cpus_per_task: 2
mem_gb: 4

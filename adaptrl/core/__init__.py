"""What envs and agents are built from, and the loop that plays them."""

# Gymnasium's registry holds this time limit for our envs, until `make` has found their own.
NO_LIMIT_GIVEN = 10**9 + 7
FLAGS = ("--multirun", "--config-dir", "--cfg", "--dry-run", "--help", "--version")
VERSION = "0.2.0"

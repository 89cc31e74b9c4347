"""What envs and agents are built from, and the loop that plays them."""

VERSION = "0.2.0"

"""Pictures of envs, and of what agents have learned in them."""

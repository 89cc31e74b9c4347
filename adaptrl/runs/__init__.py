"""A job's identity, its folder and files, and the status of its seeds."""

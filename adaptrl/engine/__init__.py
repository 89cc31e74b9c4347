"""Running jobs: seeds, threads, the cluster, and what the terminal shows."""

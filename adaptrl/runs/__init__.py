"""Run folders and their files, and the status of the seeds in them. Nothing here needs Numba."""

"""Runs the command in its arguments, and prints its wall seconds, CPU-seconds and peak megabytes.

It is a small process of its own, because Linux starts a child's peak memory at its parent's.
"""

import resource
import subprocess
import sys
import time

began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])

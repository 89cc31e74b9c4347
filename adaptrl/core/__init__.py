"""What envs and agents are built from, and the loop that plays them."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has `conf` inside the package, and a checkout beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
# Gymnasium's registry holds this time limit for our envs, until `make` has found their own.
NO_LIMIT_GIVEN = 10**9 + 7
FLAGS = ("--multirun", "--config-dir", "--cfg", "--dry-run", "--help", "--version")
VERSION = "0.2.0"

"""What envs and agents are built from, and the loop that plays them."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has `conf` inside the package, and a checkout beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
# Our envs are registered with this time limit, since their true one depends on their settings.
# `as_gymnasium.with_own_limit` replaces it.
NO_LIMIT_GIVEN = 10**9 + 7
# The training command's flags. They are here, as shell completion cannot wait for slow imports.
FLAGS = ("--multirun", "--config-dir", "--cfg", "--dry-run", "--help", "--version")
VERSION = "0.3.0"

"""Where the package and its YAML files lie."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has `conf` inside the package, and a checkout beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"

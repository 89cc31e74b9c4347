"""PyYAML's quickest safe loader. Only a build with libyaml has the one in C."""

from typing import Any

import yaml

SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

"""The agents. Each module that a YAML file names as its `code` has a class `Settings`."""

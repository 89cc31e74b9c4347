"""From what the user typed to checked, typed settings."""

"""Other libraries' logs, read from their files and stored as runs."""

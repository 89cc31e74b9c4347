"""`adaptrl tune`: the search spaces, the search, the confirmation on fresh seeds, and its page."""

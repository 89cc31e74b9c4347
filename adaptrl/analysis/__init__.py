"""Reading stored runs, reducing each seed to a few measures, and testing their differences."""

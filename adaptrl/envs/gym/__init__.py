"""The adapter between adaptrl and a Gymnasium env."""

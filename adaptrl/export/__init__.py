"""`adaptrl export`: a few neurons that play like a saved agent, as plain Python and C."""

"""Run folders and the files in them. Nothing here runs code that a file names."""

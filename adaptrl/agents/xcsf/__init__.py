"""XCSF, in the parts that the paper names."""

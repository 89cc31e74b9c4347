"""Everything that touches users' Python. It is a closed box: we call it, copy it and pickle it."""

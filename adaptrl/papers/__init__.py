"""The tables, figures and claims of the papers, and the runs that they are made from."""

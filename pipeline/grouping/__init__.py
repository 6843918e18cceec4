"""Plain functions from the facts of the runs to their dimensions, with the reason for each."""

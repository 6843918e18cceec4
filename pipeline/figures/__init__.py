"""Render query results as matplotlib figures.

A figure is a query in `sql/figures/` and an entry of the same name in `registry.FIGURES`. The query
does all computation. A query about runs reads the table `selected_runs (run_id, name, position,
rep)`: the runs to display, the name and sort position of each run's group, and its repetition.
"""

"""The demo: the ordinary flows, run on simulated storms that the stand-ins of `tasks.simulation` serve."""

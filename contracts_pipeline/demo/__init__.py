"""The demo: a lake for the example contracts, and a Dagster run over it."""

"""The registry and the history: what was promised, and whether it was kept, as tables."""

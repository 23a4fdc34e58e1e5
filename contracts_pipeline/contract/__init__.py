"""The contract: its frozen model, its types, and the faults that one file can have."""

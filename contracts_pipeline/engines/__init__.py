"""Engines turn measures into numbers."""

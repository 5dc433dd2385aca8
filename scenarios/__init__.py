"""Scenario files: their schema, their loader and the bundled set."""

"""The operator at the live window."""

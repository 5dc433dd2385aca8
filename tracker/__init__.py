"""The code under test: vision, prediction and control. It does no I/O and has no clock."""

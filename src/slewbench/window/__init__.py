"""The window: live, and for playing a run back. Only its own process imports pygame."""

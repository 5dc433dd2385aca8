"""Connecting a rig, with each part simulated or physical, and running it on a clock."""

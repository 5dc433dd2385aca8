"""The simulated rig, served in real time on real ports."""

"""Procedures that measure a rig through its camera and its serial link alone."""

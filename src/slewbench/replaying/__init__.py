"""A recording, run again through today's code or turned into a scenario."""

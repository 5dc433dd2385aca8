"""The host side of the rig: its description, the guard, protocol codecs and drivers."""

"""Pixels. Any rectangle of a frame can be drawn alone, and is the same as in the whole."""

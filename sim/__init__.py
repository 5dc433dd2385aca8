"""The simulator: it makes pixels and it answers bytes."""

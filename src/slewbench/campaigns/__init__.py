"""Many simulated runs at once: the executor, and the suites and sweeps built on it."""

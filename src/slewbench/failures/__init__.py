"""Finding failures, shrinking them, and naming their cause."""

"""The `native` protocol for an ATmega328P, in C, and what builds and flashes it."""

"""The simulated turntable: mechanics, potentiometers, the wire and the device on it."""

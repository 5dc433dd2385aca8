"""Wire protocols: for each, a codec and a driver. Bytes in, bytes out, no I/O."""

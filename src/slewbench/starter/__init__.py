"""What `slewbench init` writes."""

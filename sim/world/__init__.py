"""What is in the scene: its settings, the drives, the shapes and the surfaces."""

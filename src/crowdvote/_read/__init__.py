"""Files in and out: a module per format."""

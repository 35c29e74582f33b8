"""Which judges to keep, and whether they can replace people."""

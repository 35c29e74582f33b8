"""The one-call functions, which take paths as readily as tables."""

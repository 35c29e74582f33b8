"""The mathematics of agreement between annotators. A kind of vote says which statistics suit it."""

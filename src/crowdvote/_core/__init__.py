"""Errors, array helpers, threads, whole-or-nothing files, progress and the charts' style."""

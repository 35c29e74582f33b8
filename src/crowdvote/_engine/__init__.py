"""Blocks of votes, and summing over them on threads or on Dask. Nothing else knows which."""

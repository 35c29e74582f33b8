"""Ids and labels as integers, with what it takes to give them back in their own types."""

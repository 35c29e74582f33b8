"""Coded votes, their gold, and their classes."""

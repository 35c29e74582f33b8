"""Strengths of items, from votes on pairs of them."""

"""Spans and boxes, which share one method."""

"""Typed answers, such as transcripts, merged word by word."""

"""Logs of evaluation tools. Each module gives its scores to `scores`, which makes responses of them."""

"""Decision rules, and the one result type."""

"""What can be said about a crowd and about the methods."""

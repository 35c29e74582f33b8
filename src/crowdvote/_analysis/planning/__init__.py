"""What more votes would bring, and simulated crowds."""

"""Where the next votes, reviews and gold should go."""

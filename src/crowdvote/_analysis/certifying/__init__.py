"""Which labels to accept and which to review, so that a target accuracy is guaranteed."""

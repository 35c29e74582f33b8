"""The estimator base, the fitted model, the names of methods, and the saved formats."""

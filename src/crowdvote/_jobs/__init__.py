"""Several questions in one run: a fit for each, and one result."""

"""A row per annotator, judged against the other annotators and the gold."""

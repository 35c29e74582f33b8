"""Class shares and mean ratings, with intervals that hold however biased the votes are."""

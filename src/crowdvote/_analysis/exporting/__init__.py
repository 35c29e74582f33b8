"""The labels in a form that an annotation platform takes back."""

"""Users' tables: which column is what, for files and for tables in memory alike."""

"""The SQL behind every summary, one named query a file."""

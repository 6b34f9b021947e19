"""The page of a fit of a test."""

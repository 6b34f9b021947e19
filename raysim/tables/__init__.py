"""Reading users' files and writing tables."""

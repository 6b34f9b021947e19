"""Study files, cells, seeds, and loading a study's functions."""

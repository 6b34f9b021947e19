"""The built-in studies: a study file, a generator and methods each."""

"""Monte Carlo studies of item response models on Ray."""

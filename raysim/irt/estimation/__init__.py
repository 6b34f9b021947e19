"""Finding the estimates, their covariance and their status."""

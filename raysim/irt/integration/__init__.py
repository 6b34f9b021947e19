"""Integrating the factors out of the likelihood."""

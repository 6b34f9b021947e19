"""Logs of attempts, expanded into the responses and models of the engine."""

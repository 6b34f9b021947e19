"""Fitting one model to a test or a log, and scoring persons with it."""

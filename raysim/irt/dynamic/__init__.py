"""Ability that moves from answer to answer: a state-space item response model of a log."""

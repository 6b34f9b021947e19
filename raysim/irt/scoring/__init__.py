"""Persons' scores, and how precisely a test gives them."""

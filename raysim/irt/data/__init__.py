"""Responses, as the engine holds them."""

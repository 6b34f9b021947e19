"""Typer commands that parse, call one workflow and print."""

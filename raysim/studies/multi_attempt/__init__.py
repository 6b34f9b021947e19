"""Ability from multiple attempts (Li, Huggins-Manley, Leite, Miller & Wright, 2022)."""

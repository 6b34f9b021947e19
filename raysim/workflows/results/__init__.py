"""Reading a run: its summaries, queries and report."""

"""What a model is: its items, its population and the table of its parameters."""

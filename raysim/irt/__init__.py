"""The item response engine: responses, models, estimation and scoring."""

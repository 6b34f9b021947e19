"""How well a model fits, predicts and serves its subscores."""

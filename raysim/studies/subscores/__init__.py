"""How sample size affects the choice among subscore models (Yavuz Temel et al., 2022)."""

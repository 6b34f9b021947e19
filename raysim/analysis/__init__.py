"""Performance measures and factorial ANOVA."""

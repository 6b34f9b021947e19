"""The template of every page, the theme of every chart, and the charts of a run."""

"""The template, style and script of every page, and the Grafana dashboard."""

"""A run's Parquet files, its manifest and its DuckDB views."""

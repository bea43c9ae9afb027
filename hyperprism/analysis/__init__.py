"""A run's numbers: each round's metrics, the tables as DataFrames, the summary and its notices."""

"""What CSV and Parquet share: which column is which, and how rows become positions."""

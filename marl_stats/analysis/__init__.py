"""Plain functions from datasets to datasets and data frames."""

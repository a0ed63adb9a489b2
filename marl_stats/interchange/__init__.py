"""Other tools' files, in and out: CSV, Parquet, marl-eval and .npy."""

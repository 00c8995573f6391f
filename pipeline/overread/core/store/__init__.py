"""Results as plain, immutable Parquet files, and SQL views over them."""

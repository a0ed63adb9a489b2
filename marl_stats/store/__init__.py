"""The dataset on disk: its schema, the crash-safe writer, and opening."""

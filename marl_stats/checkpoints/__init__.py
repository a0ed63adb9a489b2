"""Find runs on disk, and read their files into policies."""

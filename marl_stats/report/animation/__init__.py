"""Episodes as GIFs and videos."""

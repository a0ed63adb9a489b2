"""Intervals and estimates on NumPy arrays. Nothing here knows of runs or stores."""

"""Metrics, and the episode table: one number for each episode and metric."""

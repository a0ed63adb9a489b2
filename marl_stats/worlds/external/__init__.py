"""Environments that others wrote, played as copies side by side."""

"""Scenarios of the vectorised simulator VMAS, played in the real package."""

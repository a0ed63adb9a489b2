"""Decide everything before anything is written: the runs, their world, the lineups and the blocks."""

"""Figures for a paper. A new kind is a function here, and a line in `kinds.KINDS` and in `defaults.PLOTS`."""

"""The questions that a study can answer: summary, cross-play, comparison and communication."""

"""Read files as data. None of their code runs."""

"""A whole study: its file, what to play for a folder of models, and the results that are made from its stores."""

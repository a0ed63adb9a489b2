"""The one reader for plain actors, which no trainer's format claims: chains of linear layers, norms and cells."""

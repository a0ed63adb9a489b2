"""Turn a request into a plan of lineups and blocks, play the blocks on Dask, and store them."""

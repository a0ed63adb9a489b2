"""The one loop that plays a block, and the workers that run blocks."""

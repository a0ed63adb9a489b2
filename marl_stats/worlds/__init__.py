"""Where episodes are played: one batched interface, and the worlds behind it."""

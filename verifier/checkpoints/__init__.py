"""Checkpoints on the site: reading states, comparing them, and branching from them."""

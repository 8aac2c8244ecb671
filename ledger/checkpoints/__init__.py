"""Checkpoints: named snapshots of an agent's state, kept as records whose bodies name a blob."""

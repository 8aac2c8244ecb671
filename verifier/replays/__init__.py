"""Replay on the site: uploaded runs, the keys that they are checked under, and their part in a verdict."""

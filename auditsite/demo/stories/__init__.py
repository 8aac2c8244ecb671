"""Invented work for the demo's agents. The people and firms are fictional, and the sums add up."""

"""Pages for checkpoints: the trail, one state, the difference between two, and branching."""

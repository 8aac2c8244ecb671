"""What changed between two states. No Django."""

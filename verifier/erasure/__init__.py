"""Forgetting on purpose: legal holds, retention periods, and erasure that two people have agreed on."""

"""Anchors: parties outside the site that hold its log heads, so that a rewrite shows even with the signing key."""

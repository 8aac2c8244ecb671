"""Removing secrets from JSON values before they are hashed or stored."""

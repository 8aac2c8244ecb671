"""Alerts by email and signed webhook. They hold ids, codes and our own sentences, never the content of a record."""

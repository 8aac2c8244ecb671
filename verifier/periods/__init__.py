"""Auditing a span of days: its signed report, a sample of its sessions, and matching a business system's ids."""

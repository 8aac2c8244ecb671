"""Job handlers and periodic duties: one module a feature, imported at start-up."""

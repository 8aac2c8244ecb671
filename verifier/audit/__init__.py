"""The site audit: the whole log, the anchors, then every session that the log, the database or the store knows."""

"""For whoever runs the site: start-up checks, logs, metrics, rate limits and moving (`docs/operations.md`)."""

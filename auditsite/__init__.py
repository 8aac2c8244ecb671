"""Settings, URLs, the command line, accounts, pages and the API."""

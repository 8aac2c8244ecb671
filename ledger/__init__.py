"""The only writer of evidence: projects, sessions, records, blobs and the site log."""

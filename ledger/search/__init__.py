"""Full-text search. `words` says what matches, `indexing` and `engine` keep the hint, `finding` reads the evidence."""

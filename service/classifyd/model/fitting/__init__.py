"""Training the members on given rows."""

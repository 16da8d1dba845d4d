"""Whether a new version may take the live one's place."""

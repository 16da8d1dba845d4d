"""One migration for each stored format, and all that is known of the older ones."""

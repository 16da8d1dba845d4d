"""Choosing the split that is most like a version's use, and judging the version by it."""

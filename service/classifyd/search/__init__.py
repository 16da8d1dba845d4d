"""Searching for a network's settings. docs/search.md has the method and its reasons."""

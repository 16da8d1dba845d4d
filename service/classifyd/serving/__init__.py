"""Loaded versions, and the one prediction path behind every interface."""

"""The commands, and the wiring of the parts into processes."""

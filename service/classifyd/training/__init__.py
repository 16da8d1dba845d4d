"""A job from its claim to its finished version, and the workers that take jobs."""

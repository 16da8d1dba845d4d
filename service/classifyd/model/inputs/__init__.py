"""How columns become a network's inputs."""

"""Running the application on gunicorn."""

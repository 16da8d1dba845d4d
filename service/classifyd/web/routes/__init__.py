"""One blueprint for each resource. A route only translates between HTTP and the layers below."""

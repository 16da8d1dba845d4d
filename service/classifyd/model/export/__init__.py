"""A classifier as JSON, safetensors or ONNX."""

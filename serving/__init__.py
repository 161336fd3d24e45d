"""The pipeline in other hosts: Inference Endpoints, an HTTP server and spaCy."""

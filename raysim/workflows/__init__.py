"""The Python API, composed from the layers below."""

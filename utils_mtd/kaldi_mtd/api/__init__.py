"""The functions of the Python API that span several packages."""

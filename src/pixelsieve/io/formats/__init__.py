"""One reader per file format. Each has ``read(path, inner, lazy) -> RawImage``."""

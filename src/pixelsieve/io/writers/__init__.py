"""One writer per file format. Each has ``write(path, image, colours, progress)``."""

"""Finding, naming and opening the images of a batch, with their masks and a project's work."""

"""Between the session and files: the project, its copy for a batch, and recent paths."""

"""The project: its images, classes, strokes and results. Each has one owner."""

"""Images and strokes in, results and models out."""

"""From strokes to the training table."""

"""Image files with their labels, for training and for scoring a model."""

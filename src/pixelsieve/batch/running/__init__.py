"""Running a batch: planning what is missing, segmenting, and writing the results."""

"""Training a model, and finding out how good it is and why."""

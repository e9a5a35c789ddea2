"""The Batch widget: apply a model to files and folders."""

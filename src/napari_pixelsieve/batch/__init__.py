"""The Batch widget: apply a saved model to files and folders."""

from napari_pixelsieve.batch.widget import BatchWidget

__all__ = ["BatchWidget"]

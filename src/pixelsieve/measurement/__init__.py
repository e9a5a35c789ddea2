"""Areas, volumes and counts of a segmentation's classes."""

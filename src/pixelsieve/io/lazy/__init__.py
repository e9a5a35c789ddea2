"""Arrays whose pixels are read or computed only when they are sliced."""

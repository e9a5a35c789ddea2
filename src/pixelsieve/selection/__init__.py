"""Ways to choose the few columns of a table that matter."""

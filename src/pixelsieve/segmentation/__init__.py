"""One image's result with the work by hand on it: the only way to a table or to a file."""

"""From classes to objects: separating, measuring, sorting and correcting them."""

"""What a reader finds in a file (a `RawImage`), and how that becomes an `Image`."""

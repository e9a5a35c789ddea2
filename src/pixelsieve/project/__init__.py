"""The ``.sieveproj`` format, which holds the Segment widget's work."""

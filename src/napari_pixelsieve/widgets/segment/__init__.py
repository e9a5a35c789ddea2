"""The Segment widget and its panels."""

"""Strokes that were painted in other programs. Only their data is read: nothing is unpickled."""

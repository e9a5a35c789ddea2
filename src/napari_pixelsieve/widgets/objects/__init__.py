"""The Objects widget and its panels."""

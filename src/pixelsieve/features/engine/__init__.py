"""Runs a graph of filter steps on a box of an image."""

"""Classifiers for tables, and the compact forms in which they classify pixels."""

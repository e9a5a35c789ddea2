"""Figures and tables, shared by the widgets and the commands."""

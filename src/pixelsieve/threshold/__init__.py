"""Thresholds: where brightness or colour alone tells classes apart, it decides.

A class's *tone* is its brightness or colour. Its *cores* are its pixels that lie clear of any
border, and its *plateau* at a pixel is the mean value of the cores nearby.
"""

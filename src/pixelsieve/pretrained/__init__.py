"""Pretrained networks: their weights, and what they see in the windows of an image."""

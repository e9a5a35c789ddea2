"""The structure of a class: connections, surface, thickness, skeleton, meshes and sizes."""

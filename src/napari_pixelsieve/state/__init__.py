"""The open project: its images, classes, strokes and results. Each has one owner.

These words are used throughout the plugin:

- An *entry* is one image of the project with all the work on it (`ImageEntry`).
- *Strokes* are the painted pixels from which the model learns.
- A *result* is an image's segmentation. *Corrections* are painted over it, and train nothing.
- *Marks* are the work by hand that is not paint: object edits, examples and the spot check.
- *Extras* are the user's own filtered images, which training may use like built-in filters.
- A layer's *role* says what the plugin made it for. A layer of the user's has no role.
"""

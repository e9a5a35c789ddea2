"""Writing files safely, and the versioned zip that holds models and projects."""

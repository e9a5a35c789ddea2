"""The widgets. They show what a controller holds, and pass on what the user does."""

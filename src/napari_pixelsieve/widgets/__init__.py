"""The widgets. They show the controller's state, and pass on what the user does."""

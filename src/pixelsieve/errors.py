"""The one error that is meant for the user."""


class InputError(ValueError):
    """An input was refused. The message names it, the cause and the way out.

    The commands and the widgets show the message as it is, without a traceback.
    """

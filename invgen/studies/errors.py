"""The one exception that a study raises on purpose."""


class InputError(Exception):
    """The user's data, options or output folder cannot be used. The message is one line."""

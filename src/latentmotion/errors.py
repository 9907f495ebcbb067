"""The errors and warnings that users are meant to read."""


class InputError(ValueError):
    """A mistake in the user's data, files or settings. The message names the place and the cause."""


class DataWarning(UserWarning):
    """Something in the user's data was odd but usable, or was left out."""

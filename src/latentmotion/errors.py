"""The errors and warnings that users are meant to read."""


class InputError(ValueError):
    """A mistake in the user's data, files or settings. The message names the place and the cause."""


class DataWarning(UserWarning):
    """Something in the user's data was odd but usable, or was left out."""


class TrainingWarning(UserWarning):
    """Training ended early, and the model holds the last good state."""


class TrainingInterrupted(TrainingWarning):
    """Ctrl-C ended a stage of training."""

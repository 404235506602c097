"""Errors that are the user's to fix. Each message is one sentence with the cause and the cure."""


class CyclaneError(Exception):
    """Shown to the user as it is, with no traceback."""


class RefusedError(CyclaneError):
    """A file is wrong as a whole, so none of it loads."""


class NotPublishedError(CyclaneError):
    """The producer does not have what was asked for."""


class TooLargeError(CyclaneError):
    """The service wants a smaller request."""


class NotEnoughDataError(CyclaneError):
    """The warehouse holds too little to train or to forecast."""

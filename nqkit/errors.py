"""The error that stands for a user's mistake."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure.

    The command line prints these as one line. Any other exception is a fault of ours.
    """

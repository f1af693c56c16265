"""The one exception that reaches users, as a message rather than a traceback."""

from __future__ import annotations


class UserError(Exception):
    """Something the user can mend. The message says what is wrong and what to do."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status

"""Everything that the SDK raises about the site."""


class CounterfoilError(Exception):
    """The base of the errors below."""


class NotConfigured(CounterfoilError):
    """The site's address or the token is missing or unusable."""


class Unavailable(CounterfoilError):
    """The site gave no usable answer in time. A write may or may not have been stored."""


class Refused(CounterfoilError):
    """The site turned the request down and stored nothing. `code` is stable; `field` names the cause, if one does."""

    def __init__(self, message: str, status: int = 0, code: str = "", field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.field = field


class ChainMismatch(CounterfoilError):
    """The site's chain is not the one that this writer saw: records were changed, removed or slipped in."""

"""The exceptions that we raise, under upstream's names where it has one."""

from __future__ import annotations

from pypto.source import Location


class PyptoError(Exception):
    def __init__(self, err_code: int, msg: str | BaseException) -> None:
        if isinstance(msg, BaseException):
            msg = f"ErrCode: {err_code:X}, {type(msg).__name__}: {msg}"
        super().__init__(msg)
        self.err_code = err_code


class PyptoGeneralError(PyptoError):
    """An error that can point at the user's line."""

    code = 0xF1FFFF

    def __init__(self, msg: str | BaseException, location: Location | None = None) -> None:
        super().__init__(self.code, msg)
        self.cause: str = self.args[0]
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            return self.cause
        _, *callers = self.location.chain()
        lines = [f"{self.location}: {self.location.text}", self.cause]
        return "\n".join(lines + [f"  called from {call}: {call.text}" for call in callers])

    def __reduce__(self) -> tuple[type[PyptoGeneralError], tuple[str, Location | None]]:
        return type(self), (self.cause, self.location)


class FeError(PyptoGeneralError):
    """The program, or a call of it, breaks a rule of the language."""

    code = 0xF00002


class PassError(PyptoGeneralError):
    """A legal program that cannot be lowered for the chip."""

    code = 0xF40000


class PyptoRtError(PyptoGeneralError):
    """A kernel could not be built or run."""

    code = 0xF70000


class KernelValueError(PyptoRtError, ValueError):
    """The data failed a check in the kernel."""


class KernelIndexError(PyptoRtError, IndexError):
    """The kernel met an index outside its axis."""


CHECK_ERRORS = {"ValueError": KernelValueError, "IndexError": KernelIndexError}
"""What a failed check raises, by the built-in exception that it names."""


class VerifyError(PyptoGeneralError):
    """A result differs from its reference."""

    code = 0xFB0000


class MachineError(PyptoRtError):
    """Something is missing on this machine: a compiler, CANN, a device."""


class InternalError(PyptoGeneralError):
    """A bug in the compiler, not in the user's program."""


class ParserError(PyptoError):
    """Here for programs that catch it. We raise `FeError` in its place."""

    def __init__(self, node: object, msg: str | BaseException) -> None:
        super().__init__(FeError.code, msg)
        self.node = node


class RenderedParserError(ParserError):
    pass


class PyptoWarning(UserWarning):
    """Something in the program is ignored, such as a misspelt option."""


class PyptoNote(UserWarning):
    """The compiler chose for the user, or overruled a wish, such as a tile shape."""

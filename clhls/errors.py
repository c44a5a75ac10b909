"""The exceptions and warnings that users see."""


class Error(Exception):
    """The base of every error that clhls raises."""


class CompileError(Error):
    """The source is invalid, or uses something that is not supported."""


class LaunchError(Error):
    """A kernel's name, arguments or sizes are wrong."""


class KernelFault(Error):
    """A running kernel went out of bounds or broke a promise."""


class Deadlock(Error):
    """No kernel can move."""


class Timeout(Error):
    """`max_cycles` passed before the kernel finished."""


class ToolchainError(Error):
    """A tool is missing or failed, or the design does not fit or meet timing."""


class KernelWarning(UserWarning):
    """A running kernel has a data race, or uses data that was never written."""

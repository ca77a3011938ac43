"""The exceptions, each of which is also the built-in one that fits, and the warning."""


class Error(Exception):
    """A command failed, and changed no value."""


class InputError(Error, ValueError):
    """The request or the data does not allow an answer."""


class FileError(Error, OSError):
    """A file is absent, damaged or cannot be written."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the GPU has no room."""


class DeviceError(Error, RuntimeError):
    """There is no such GPU, or CUDA failed."""


class Note(UserWarning):
    """Something that a command had to say about its data or its answer."""


BY_STATUS: dict[int, type[Error]] = {1: InputError, 2: FileError, 3: OutOfMemoryError, 4: DeviceError}

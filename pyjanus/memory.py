"""The allocator's setting for processes that pyjanus owns: the program and its workers, never a caller's."""


def keep_freed_blocks() -> None:
    """glibc keeps freed blocks for reuse only up to the largest size that it has seen freed.

    Without this one, which is never touched, every temporary of a few megabytes is paged in afresh, and that takes
    longer than the arithmetic.
    """
    bytes(30 << 20)

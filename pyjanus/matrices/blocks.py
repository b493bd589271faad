"""Working through an array a block of rows at a time, so that temporaries stay small."""

BLOCK_VALUES = 1 << 16


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def blocks(length: int, width: int = 1) -> list[slice]:
    """Slices of rows of `width` values, each small enough to stay in the cache."""
    return slices(length, BLOCK_VALUES // (width or 1) or 1)

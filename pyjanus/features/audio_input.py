"""Where readADC gets its samples. A caller of a description can stand between it and the files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from pyjanus.audio.files import Audio, ByteMode, Selection, read_audio
from pyjanus.files import FilePath


class AudioRequest(NamedTuple):
    """What a readADC asks for."""

    file: FilePath
    header: int | str
    byte_mode: ByteMode | Literal["shorten"]
    channels: int
    channel: int | None
    """None if the description picks none."""
    select: Selection

    def read(self) -> Audio:
        return read_audio(
            self.file,
            header=self.header,
            byte_mode=self.byte_mode,
            channels=self.channels,
            channel=1 if self.channel is None else self.channel,
            select=self.select,
        )


audio_input: ContextVar[Callable[[AudioRequest], Audio]] = ContextVar("audio_input", default=AudioRequest.read)


@contextmanager
def audio_from(reader: Callable[[AudioRequest], Audio]) -> Iterator[None]:
    token = audio_input.set(reader)
    try:
        yield
    finally:
        audio_input.reset(token)

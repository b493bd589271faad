"""The commands in a wav.scp that only decode one file. They are understood, and never run."""

import os
import re
import shlex

_SHELL_SYNTAX = re.compile(r"[;&|<>$`*?\n]")
_FILE = r"(?P<file>[^-\0][^\0]*)"
_CHANNEL = r"(?P<channel>[1-9][0-9]?)"


def _any_of(options: str) -> str:
    return rf"(?:(?:{options}) )*"


_FLAC = _any_of("-[cdsf]+|--(?:decode|stdout|silent|totally-silent|force)")
_SPH2PIPE = _any_of(rf"-f (?:wav|rif)|-p|-c {_CHANNEL}")
_SOX = _any_of(r"-[qRD]|-V[0-9]?|-t (?:wav|flac|sph|nist|mp3|ogg|au|aiff)")
_SOX_OUTPUT = _any_of("-t wav|-b 16|-e signed(?:-integer)?")
_FFMPEG = _any_of("-nostdin|-y|-hide_banner|-(?:v|loglevel) [-a-z0-9]+|-f wav|-(?:acodec|c:a) pcm_s16le")
_ARGUMENTS = {
    "cat": f"{_FILE} ",
    "flac": f"{_FLAC}{_FILE} {_FLAC}",
    "sph2pipe": f"{_SPH2PIPE}{_FILE} ",
    "sox": f"{_SOX}{_FILE} {_SOX_OUTPUT}- (?:remix {_CHANNEL} )?",
    "ffmpeg": f"{_FFMPEG}-i {_FILE} {_FFMPEG}(?:-|pipe:1?) ",
    "wav-copy": f"{_FILE} - ",
}
"""For each program, the arguments that leave the sound as it is. A blank stands for the end of an argument."""


def decoded_file(command: str) -> tuple[str, int | None] | None:
    """The file that a command decodes, and the channel that it picks; None if it may do anything else."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        return None
    pattern = _ARGUMENTS.get(os.path.basename(program))
    if not pattern or _SHELL_SYNTAX.search(command):
        return None
    match = re.fullmatch(pattern.replace(" ", "\0"), "".join(f"{argument}\0" for argument in arguments))
    if not match:
        return None
    channel = match.groupdict().get("channel")
    return match["file"], int(channel) if channel else None

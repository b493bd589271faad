"""Saving and loading a model together with its front: in one file of ours, or in three of Kaldi's."""

import os
from contextlib import ExitStack
from typing import Literal

import numpy as np

from pyjanus.errors import JanusError, log
from pyjanus.files import FilePath
from pyjanus.files.atomic import atomic_write
from pyjanus.files.stored import StoredFormat
from pyjanus.kaldi.arrays import BINARY, pack_array
from pyjanus.kaldi.given_lists import listing_title
from pyjanus.kaldi.tables import refuse_pipe
from pyjanus.plda import model_files
from pyjanus.plda.front import FileOrArray, Front
from pyjanus.plda.model import PLDA

BACKEND_FORMAT = StoredFormat("PLDA")

Format = Literal["binary", "text", "subtools", "npz", "pyjanus"]


def save(
    model: PLDA, front: Front, file: FilePath, format: Format | None, mean: FilePath | None, transform: FilePath | None
) -> None:
    beside = [name for name in (mean, transform) if name is not None]
    for name in (file, *beside):
        refuse_pipe(os.fspath(name))
    if format is None and model_files.is_named_npz(file):
        format = "npz"
    format = format or ("pyjanus" if front.input_dim and not beside else "binary")
    if beside and (format == "pyjanus" or not front.input_dim):
        raise JanusError("-mean and -transform write a front beside a model in another toolkit's format")
    if format == "pyjanus":
        facts = {"normalize": front.normalize, "length": [model.normalize_length, model.simple_length_norm]}
        arrays = {"front mean": front.mean, "front transform": front.transform}
        BACKEND_FORMAT.save(file, facts, arrays | model.parameters()._asdict())
        return
    if front.input_dim and len({os.path.realpath(name) for name in (file, *beside)}) < 3:
        raise JanusError(
            f"the {format} format cannot hold the front, {front.summary()}: name two more files with -mean and"
            " -transform, or keep all in one with -format pyjanus"
        )
    contents = [model.pack(format), BINARY + pack_array(front.mean), BINARY + pack_array(front.affine)]
    with ExitStack() as stack:
        for name, data in zip((file, *beside), contents, strict=False):
            stack.enter_context(atomic_write(name)).write(data)
    if beside:
        ending = "then ivector-normalize-length" if front.normalize else "and no ivector-normalize-length"
        log.info("%s expects vectors that went through %s and %s, %s", file, mean, transform, ending)


def load(
    file: FilePath,
    like: PLDA,
    mean: FileOrArray | None,
    transform: FileOrArray | None,
    normalize: bool | None,
    check_mean: bool,
) -> tuple[PLDA, Front]:
    """Where the file has no settings for length normalisation, the model takes those of `like`."""
    refuse_pipe(os.fspath(file))
    model, front = PLDA(like.normalize_length, like.simple_length_norm), Front()
    beside = mean is not None or transform is not None
    if model_files.format_of(file) == "pyjanus":
        facts, arrays = BACKEND_FORMAT.load(file)
        if beside or normalize is not None:
            raise JanusError(f"{file} holds its own front, so it takes no -mean, -transform or -normalize")
        front = Front(arrays.pop("front mean"), arrays.pop("front transform"), facts["normalize"])
        model = PLDA(*facts["length"])
        model.set_diagonal(**arrays)
        return model, front
    model.plda_read(file)
    if beside:
        front = Front.from_kaldi(mean, transform, normalize is None or normalize, check_mean)
    elif normalize:
        front = Front(np.zeros(model.dim), (), True)
    if front.output_dim not in (0, model.dim):
        last = listing_title(mean, "mean") if transform is None else listing_title(transform, "transform")
        raise JanusError(f"{file} has {model.dim} dimensions but {last} gives {front.output_dim}")
    return model, front

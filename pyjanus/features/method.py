"""Turns a function of arrays into a FeatureSet method, `name destination source ...`."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from pyjanus.errors import JanusError
from pyjanus.features.evaluation import EvaluatedSet
from pyjanus.features.feature import Feature, Frames
from pyjanus.objects.marks import command

Arguments = ParamSpec("Arguments")


def feature_method(
    function: Callable[Concatenate[Any, Arguments], Any], *names: str, copy: bool = False
) -> Callable[Concatenate[EvaluatedSet, str, str, Arguments], None]:
    """The function gets the source's array; annotate it `Frames` to refuse samples, or `Feature` to get the timing too.

    It returns an array, which keeps the source's timing, or a Feature from `source.derive`. With `copy` it may
    use that array again for the next utterance.
    """
    first, *others = inspect.signature(function, eval_str=True).parameters.values()
    takes_feature = first.annotation is Feature
    frames_only = first.annotation == Frames

    def method(self: EvaluatedSet, dst: str, src: str, /, *args: Arguments.args, **flags: Arguments.kwargs) -> None:
        source = self[src]
        given = source if takes_feature else source.frames if frames_only else source.data.array
        try:
            result = function(given, *args, **flags)
        except JanusError as error:
            if source.has_foreign_rate:  # the likely reason why a matrix does not fit
                error.args = (f"{error}; the audio is at {source.audio_rates[-1]:g} kHz, not {self.sampling_rate:g}",)
                error.of_utterance = True
            raise
        if result is None:
            raise JanusError(f"{function.__name__} returned nothing; it must return the new feature's array")
        feature = result if isinstance(result, Feature) else source.derive(result)
        self[dst] = feature.copy_for(self) if copy else feature

    leading = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=str) for name in ("self", "dst", "src")
    ]
    method.__signature__ = inspect.Signature([*leading, *others])  # type: ignore[attr-defined]
    method.__name__ = method.__qualname__ = function.__name__
    summary = inspect.getdoc(function) or "Compute a feature from another."
    method.__doc__ = f"{summary}\n\ndst: the feature to make\nsrc: the feature to make it from"
    return command(*names)(method) if names else command(method)

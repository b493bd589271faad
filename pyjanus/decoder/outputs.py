"""Where a pass publishes its hypotheses: Janus's -hypoFormat."""

import sys
import textwrap
from typing import Any, NamedTuple

from pyjanus.decoder.hypotheses import Hypothesis
from pyjanus.errors import JanusError, quoted
from pyjanus.files.atomic import write_lines
from pyjanus.files.compression import is_compressed, through_compressor
from pyjanus.files.lists import split_list
from pyjanus.files.text import encode
from pyjanus.files.watch import note_use
from pyjanus.objects.marks import Option


class Output(NamedTuple):
    name: str
    mode: str
    """append or write for a file, and nothing for stdout or stderr."""
    filtered: bool

    def publish(self, hypothesis: Hypothesis, width: int) -> None:
        line = " ".join(hypothesis.words if self.filtered else hypothesis.variants)
        if self.mode == "write":
            write_lines(self.name, [line])
        elif self.mode == "append":
            note_use(self.name, "change")
            with open(self.name, "ab") as file:
                stream = through_compressor(self.name, file, "wb") if is_compressed(self.name) else file
                with stream:
                    stream.write(encode(line + "\n", self.name))
        else:
            text = textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
            print(text, file=getattr(sys, self.name), flush=True)


def parse_outputs(text: str) -> list[Output]:
    outputs = []
    for item in split_list(text):
        match split_list(item):
            case ["other", "stdout" | "stderr" as name, "filtered" | "unfiltered" as form]:
                outputs.append(Output(name, "", form == "filtered"))
            case ["file", name, "append" | "write" as mode, "filtered" | "unfiltered" as form]:
                outputs.append(Output(name, mode, form == "filtered"))
            case _:
                raise JanusError(
                    "-hypoFormat is a list of {other stdout|stderr FORM} and {file NAME append|write FORM},"
                    f" where FORM is filtered or unfiltered; it cannot have {quoted(item)}"
                )
    return outputs


class Outputs(Option[str]):
    def check(self, value: Any) -> None:
        parse_outputs(value)

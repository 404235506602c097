"""The options that the commands of several groups share."""

from typing import Annotated

import typer

Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text's encoding, if it is not UTF-8.")]
ModelId = Annotated[str, typer.Option("--model-id", metavar="ID", help="A stored model, in place of the current ones.")]
AllowanceGb = Annotated[
    float, typer.Option(min=0, metavar="GB", help="Stop at the start if the download would be larger.")
]

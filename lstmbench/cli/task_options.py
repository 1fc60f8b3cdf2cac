"""The options that `train` and `fit` share, and the data and settings that they come to."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lstmbench.errors import UsageError
from lstmbench.experiments.training import STUDIES, Convergence

if TYPE_CHECKING:
    from lstmbench.data.interface import Data

Source = Annotated[str | None, Option(help="A text or CSV file, or tinyshakespeare. Default: Python's help.")]
Target = Annotated[str | None, Option(help="The column of the CSV file to forecast.")]
TaskName = Annotated[str | None, Option(help="adding or copy. text and forecast follow from the data.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps for each fit. Default: the task's.")]
Size = Annotated[int | None, Option(min=1, help="Default: the task's.")]
Precision = Annotated[str | None, Option(help="32-true, the default, or bf16-mixed.")]
Devices = Annotated[int | None, Option(min=1, help="GPUs or processes that share each fit, through DDP.")]
TensorBoard = Annotated[bool, Option("--tensorboard", help="Log to TensorBoard as well as to CSV.")]
Time = Annotated[
    str | None, Option(help="The CSV file's column of times, or none for the order of its rows.")
]
DateFormat = Annotated[str | None, Option(help="For ambiguous dates, such as %d/%m/%Y.")]
Decimal = Annotated[str | None, Option(help="For ambiguous numbers: . or ,")]


def prepare(
    task: str | None, source: str | None, target: str | None, hints: dict[str, str | None], **changes: Any
) -> tuple["Data", Convergence]:
    """`changes` that are None leave the task's own settings."""
    from lstmbench.data.load import choose_task, load_data

    task = choose_task(task, source, target)
    try:
        settings = replace(
            STUDIES[task], **{key: value for key, value in changes.items() if value is not None}
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    return load_data(task, source, target, settings, **hints), settings

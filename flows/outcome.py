"""What a flow that runs a model has to show."""

from collections.abc import Sequence
from dataclasses import dataclass

from flows.runtime import artifacts
from tasks.console import Section


@dataclass(frozen=True)
class Outcome:
    """A table about one model, and the lines that go under it."""

    model_id: str
    table: Section
    remarks: list[str]
    links: Sequence[artifacts.Link] = ()

    @property
    def notes(self) -> list[str]:
        """The lines for a terminal."""
        return [*self.remarks, *map(str, self.links)]

    def publish(self, key: str, pngs: Sequence[bytes] = ()) -> None:
        """Leaves it in Prefect's UI, as an artifact of the current run."""
        artifacts.publish(key, self.table, notes=[*self.remarks, *self.links], pngs=pngs)

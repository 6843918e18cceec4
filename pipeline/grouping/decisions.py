"""A path while its fields get their roles, and the reasons for those roles."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.grouping.lexer import Component, Field
from pipeline.grouping.run import Run
from pipeline.grouping.vocabulary import Quantity
from pipeline.settings.word_rules import Role

Position = tuple[int, int]  # The indexes of a component and of its field.


class Decision(NamedTuple):
    """The role of a field, and why. `quantity` is what its number states."""

    role: Role
    reason: str
    quantity: Quantity | None = None


RemovedPhrase = tuple[str, Decision, int]  # With its role and its number of runs.

HASH_LABEL = "hash"

BY_RULE = "a [[words]] rule"
BY_SPELLING = "its spelling"
MODEL = Decision("ignored", "it names the model")
DATASET = Decision("workload", "it names the dataset")
TIME = Decision("sweep", "it is a time")
HASH = Decision("sweep", "it is a hash, which becomes the label `hash`")
WARM_UP = Decision("auxiliary", "the same config has other runs")
LOAD_PROFILE = Decision("load", "it names the client's load profile")
IDENTIFIER = Decision("ignored", "it is an identifier")
GENERIC = Decision("ignored", "it is a generic name")
COUNTER = Decision("repetition", "it counts runs that agree in all else")
BUILD_NUMBER = Decision("sweep", "it increases with time while the same points recur")


@dataclass(eq=False, slots=True)
class RunPath:
    """A path without its times, the runs that have it, and the roles that are not `system`."""

    components: list[Component]
    runs: list[Run]
    decisions: dict[Position, Decision]
    fields: list[tuple[Position, Field]] = field(init=False)

    def __post_init__(self) -> None:
        self.fields = []
        for index, component in enumerate(self.components):
            self.fields += _locate_fields(index, component)

    def list_remaining_fields(self) -> list[tuple[Position, Field]]:
        """Return the fields that have no role yet."""
        return [entry for entry in self.fields if entry[0] not in self.decisions]


@functools.lru_cache(maxsize=4096)
def _locate_fields(index: int, component: Component) -> list[tuple[Position, Field]]:
    return [((index, field_index), each) for field_index, each in enumerate(component)]

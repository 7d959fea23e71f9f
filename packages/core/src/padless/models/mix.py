"""`blend.json`: the parts of a blend, and their weights.

The model that the recipe trained stays at the top of the folder, where its own framework finds it.
Each other part is a model folder inside.
"""

from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from padless.models.head import Head
from padless.runs.atomic import write_text
from padless.runs.formats import FORMAT_VERSION, HEAD, damaged, read_stored

KIND, FILE = "blend", "blend.json"


class Part(BaseModel):
    name: str = Field(pattern=r"^[\w -]+$")
    weight: FiniteFloat

    @property
    def folder(self) -> str:
        return self.name.lower().replace("-", "").replace(" ", "_")


class Mix(BaseModel):
    """`blend.json`. The first part is the model at the top of the folder."""

    format_version: int = FORMAT_VERSION
    package: str = "padless"
    kind: str
    """Of the first part."""
    parts: list[Part] = Field(min_length=1)
    bias: list[FiniteFloat]

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def of(cls, folder: Path, head: Head) -> "Mix":
        """The parts of any model. One that is no blend is its own only part."""
        if head.kind != KIND:
            whole = Part(name=head.kind, weight=1)
            return cls(kind=head.kind, parts=[whole], bias=[0.0] * head.schema.outputs)
        try:
            mix = cls(**read_stored(folder / FILE))
        except ValidationError as error:
            raise damaged(folder / FILE) from error
        is_used = any(part.weight for part in mix.parts)
        if not is_used or mix.kind == KIND or len(mix.bias) != head.schema.outputs:
            raise damaged(folder / FILE)
        return mix


def uses_own_model(folder: Path) -> bool:
    """Whether the model at the top of the folder has a part in the answers."""
    return bool(Mix.of(folder, Head.load(folder)).parts[0].weight)


def inner_folders(folder: Path) -> list[Path]:
    """The model folders of a blend's other parts, at any depth."""
    parts = Mix.of(folder, Head.load(folder)).parts[1:]
    return sorted(head.parent for part in parts for head in (folder / part.folder).rglob(HEAD))

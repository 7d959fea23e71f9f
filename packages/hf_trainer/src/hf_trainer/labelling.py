"""A labelling project with its encoder. torch is imported only if some text is not yet encoded."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from hf_trainer.choices import frozen_model
from hf_trainer.settings import Settings
from padless.data.examples import Source
from padless.data.splits import Splits
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import choose_placement
from padless.studies.labelling.cache import TextEncoder
from padless.studies.labelling.project import Project, open_project
from padless.tasks.base import Scores

# The sheet does not remember these, so the commands that are printed repeat them.
_REPEATED = {"model", "max_length", "group_column", "positive_label"}


def open_labelling(settings: Settings, data: Source, out: Path | None, overwrite: bool) -> Project:
    listed, choose = settings.listed_labels(), partial(text_encoder, settings)
    return open_project(data, settings.read_options(), listed, choose, out, overwrite)


def text_encoder(settings: Settings, splits: Splits) -> TextEncoder:
    name = frozen_model(settings.model, splits)

    @cache
    def load() -> Callable[[Sequence[str]], Scores]:
        with diagnosed("hf_trainer"):
            from hf_trainer.vectors import frozen_encoder

            placement = choose_placement(
                settings.device, None, settings.precision, "hf_trainer", True
            )
            return frozen_encoder(name, settings.max_length, placement)

    # A folder's model may be trained again under the same name.
    folder = Path(name).resolve()
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    given = settings.model_dump(include=_REPEATED, exclude_none=True)
    words = [w for key, value in given.items() for w in (f"--{key.replace('_', '-')}", str(value))]
    return TextEncoder(
        "hf_trainer", repr((stamps or name, settings.max_length)), load, tuple(words)
    )

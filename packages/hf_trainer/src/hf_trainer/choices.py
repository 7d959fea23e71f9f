"""Which model `--model` means, and which to take when it is not given."""

from collections.abc import Sequence
from pathlib import Path

from padless.data.language import detect_language
from padless.notices import chose
from padless.runs.formats import RECORD
from padless.runs.record import BEST_MODEL

BY_LANGUAGE = {
    "english": ("google-bert/bert-base-uncased", "as the text is in English"),
    "chinese": ("google-bert/bert-base-chinese", "as the text is in Chinese"),
    "other": ("FacebookAI/xlm-roberta-base", "as the text is not clearly English or Chinese"),
}


def choose_model(named: str | None, texts: Sequence[str]) -> str:
    if named is None:
        model, reason = BY_LANGUAGE[detect_language(texts)]
        chose("model", model, "--model", reason)
        return model
    folder = Path(named).expanduser()
    if (folder / RECORD).is_file():  # a run stands for its best model
        return str(folder / BEST_MODEL)
    return str(folder) if folder.is_dir() else named

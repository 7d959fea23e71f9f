"""The model for data whose user named none."""

from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.notices import chose

_BY_LANGUAGE = {
    "english": ("google-bert/bert-base-uncased", "as the data is in English"),
    "chinese": ("google-bert/bert-base-chinese", "as the data is in Chinese"),
    "other": ("FacebookAI/xlm-roberta-base", "as the data is neither English nor Chinese"),
}


def choose_model(named: str | None, examples: Examples) -> str:
    if named is not None:
        return named
    model, reason = _BY_LANGUAGE[detect_language(examples.texts)]
    chose("model", model, "--model", reason)
    return model

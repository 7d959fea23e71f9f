"""Read the files that state a format version, and convert older ones to today's.

No other module of the core knows an older form. Format 1 is that of releases 0.1 and 0.2, of
which the first wrote fewer fields.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from padless.errors import UserError

RECORD, HEAD, TFIDF = "run.json", "padless.json", "tfidf.json"
FORMAT_VERSION = 2
"""Of each of those three files."""

Values = dict[str, Any]


def read_stored(path: Path, package: str | None = None) -> Values:
    """Read a versioned file in today's format. With `package`, refuse another package's."""
    try:
        values: Values = json.loads(path.read_text(encoding="utf-8"))
        version, owner = int(values["format_version"]), str(values["package"])
        if version == 1:
            values = _FROM_1[path.name](values, path.parent) | {"format_version": 2}
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path) from error
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Padless."
        )
    if package not in (None, owner):
        raise UserError(
            f"{path.parent} was made by {owner}, not {package}. "
            f"Use the `{owner.replace('_', '-')}` command with it, or choose another folder."
        )
    return values


def read_word_hashes(file: Path, tokenizer_version: int) -> tuple[str, ...]:
    """An LSTM's `vocabulary.txt`. With tokenizer version 1, it listed the words themselves."""
    from padless.tokens.vocabulary import token_hash

    # No line holds white space, so this also reads a file whose line ends were changed.
    lines = file.read_bytes().decode().split()
    return tuple(map(token_hash, lines) if tokenizer_version == 1 else lines)


def damaged(path: Path) -> UserError:
    return UserError(
        f"{path} is damaged, or was not written by Padless. Restore it or choose another folder."
    )


def _record_from_1(values: Values, run: Path) -> Values:
    values.pop("later_defaults", None)
    for settings in filter(None, (values["settings"], values.get("request"))):
        _settings_from_1(settings, values["package"])
    # It did not say which settings were given. These two can be told, and would otherwise be lost.
    given, data, settings = values.setdefault("given", {}), values["data"], values["settings"]
    is_held_out = "valid" in data and data["valid"]["source"] == data["train"]["source"]
    if values.get("request") and is_held_out and data["train"]["rows"] < 2000:
        given["valid_fraction"] = settings["valid_fraction"]
    if settings.get("time") and settings.get("folds"):  # it stored each model's share
        given["time"] = f"{float(settings['time'][:-1]) * (settings['folds'] + 1):g}s"
    if values["package"] != "fairseq_bart":  # an update of release 0.1 never kept the old labels
        settings.setdefault("drop_labels", True)
    if results := values.get("results"):
        details = results.setdefault("details", {})
        peer = details.pop("tfidf", None) or details.pop("copying", {})
        results |= {
            n: details.pop(n) for n in ("scored", "folds", "update", "advice") if n in details
        }
        results |= {"baseline": peer.get("metrics", {}), "baseline_rows": peer.get("rows")}
        verdict = peer.get("verdict", "").partition(" `padless baseline")[0]  # which named no file
        results |= {"comparison": verdict, "beats_baseline": peer.get("beaten")}
    return values


def _settings_from_1(settings: Values, package: str) -> None:
    if package == "hf_trainer":
        settings.setdefault("recipe", "plain")
        if settings["recipe"] == "auto":
            settings |= {"label_names": False, "unlabelled_rows": 0, "blend": False}
    if package == "fairseq_bart":
        settings.pop("respace", None)
        if settings.get("init") == "head-start":  # its checkpoints hold all that came of it
            settings["init"] = "aligned"


def _head_from_1(values: Values, folder: Path) -> Values:
    """Add the model's kind, which version 1 lacks, from the files in its folder."""
    has_own_tokenizer = any((folder / n).exists() for n in ("tokenizer.json", "vocabulary.txt"))
    kinds = {
        TFIDF: "tfidf",
        "model.onnx": "onnx" if has_own_tokenizer else "onnx-transformers",
        "model.mindir": "mindir",
    }
    usual = {"hf_trainer": "encoder", "ms_lstm": "lstm", "padless": "tfidf"}[values["package"]]
    kind = next((kind for name, kind in kinds.items() if (folder / name).exists()), usual)
    return {"long_texts": "cut", "offsets": None, "kind": kind} | values


def _tfidf_from_1(values: Values, folder: Path) -> Values:
    """Hash the n-grams that version 1 lists in plain text."""
    from padless.tokens.ngrams import hash_terms

    features = [part | {"hashes": hash_terms(part.pop("terms"))} for part in values["features"]]
    return values | {"features": features}


_FROM_1: dict[str, Callable[[Values, Path], Values]] = {
    RECORD: _record_from_1,
    HEAD: _head_from_1,
    TFIDF: _tfidf_from_1,
}

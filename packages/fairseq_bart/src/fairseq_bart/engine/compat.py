"""Importing this module makes fairseq 0.12.2 importable on Python 3.11 and 3.12.

The patches are undone before the import returns.
"""

import dataclasses
import importlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import FileFinder
from typing import Any


@contextmanager
def _hashable_configs() -> Iterator[None]:
    """Make fairseq's and hydra's configs hashable. Python 3.11 refuses unhashable defaults."""
    original = dataclasses.dataclass

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        def decorate(undecorated: Any) -> Any:
            made = original(undecorated, **options)
            if made.__module__.partition(".")[0] in ("fairseq", "hydra") and made.__hash__ is None:
                made.__hash__ = object.__hash__
            return made

        return decorate if cls is None else decorate(cls)

    dataclasses.dataclass = dataclass
    try:
        yield
    finally:
        dataclasses.dataclass = original


@contextmanager
def _find_module() -> Iterator[None]:
    """Supply the method that hydra 1.0 scans for its plugins with, which Python 3.12 removed."""
    if hasattr(FileFinder, "find_module"):
        yield
        return
    finder: Any = FileFinder
    finder.find_module = lambda self, name: self.find_spec(name).loader
    try:
        yield
    finally:
        del finder.find_module


@contextmanager
def _logging_left_alone() -> Iterator[None]:
    """Keep two speech tasks' `logging.basicConfig` from acting, by setting a handler meanwhile."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


# A library that is first imported under the patch would keep the patched decorator.
importlib.import_module("torch")

with _hashable_configs(), _find_module(), _logging_left_alone(), warnings.catch_warnings():
    warnings.simplefilter("ignore")
    importlib.import_module("fairseq")
    importlib.import_module("hydra.core.plugins").Plugins.instance()

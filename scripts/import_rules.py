"""Check the import rules in pyproject.toml. No environment holds all four packages, so they are
read from their source folders."""

import sys
from pathlib import Path

from importlinter.cli import lint_imports

if __name__ == "__main__":
    sys.path[:0] = [str(source) for source in Path.cwd().glob("packages/*/src")]
    sys.exit(lint_imports(no_cache=True))

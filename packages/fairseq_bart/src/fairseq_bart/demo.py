"""The demo's corpus: the language reference that comes with every Python."""

import re
from pathlib import Path

# Done in about a minute on two cores.
DEMO_SETTINGS = {"model": "tiny", "max_length": 64}
DEMO_VOCABULARY = 2000


def write_demo(folder: Path) -> Path:
    """A topic is a document. Only prose is kept, a paragraph to a line."""
    from pydoc_data.topics import topics

    seen: set[str] = set()
    documents = []
    for _, topic in sorted(topics.items()):
        paragraphs = (" ".join(part.split()) for part in re.split(r"\n\s*\n", topic))
        # The large topics quote the small ones, which would put held-out text into training.
        prose = [p for p in paragraphs if p.endswith(".") and p[0].isupper() and p not in seen]
        seen.update(prose)
        documents.append("\n".join(prose))
    path = folder / "python-reference.txt"
    path.write_text("\n\n".join(filter(None, documents)), encoding="utf-8")
    return path

"""Sentences with people and places in them, which a tiny model can learn."""

import json
import random

PEOPLE = ["Anna", "Boris", "Clara Berg", "Dmitri", "Eva Lind", "Annabel"]
PLACES = ["Oslo", "New York", "Lima", "Kyoto", "Rio de Janeiro"]
FILLERS = ["we", "met", "saw", "in", "near", "today", "and", "then", "the", "left", "a", "for"]


def sentences(count, seed=0, people=PEOPLE):
    """Texts, each with its entities as `[start, end, label]`."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        text, spans = "", []
        for _ in range(draw.randint(1, 3)):
            text += " ".join(draw.choices(FILLERS, k=draw.randint(1, 4))) + " "
            if label := draw.choice(["PER", "LOC", "PER", "LOC", None]):
                name = draw.choice(people if label == "PER" else PLACES)
                spans.append([len(text), len(text) + len(name), label])
                text += name + draw.choice([" ", ", "])
        rows.append((text + ".", spans))
    return rows


def write(path, rows):
    """As doccano exports them."""
    path.write_text("".join(json.dumps({"text": t, "label": s}) + "\n" for t, s in rows))
    return path


def spans_of(prediction):
    return [[one.start, one.end, one.label] for one in prediction.entities]

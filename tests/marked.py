"""Sentences with entities, for the pages that mark them."""

from toy import reviews


def tagged(text, **words_by_label):
    found = [(text.index(words), words, label) for label, words in words_by_label.items()]
    return {"text": text, "label": [[at, at + len(words), label] for at, words, label in found]}


def sentences():
    return [
        tagged(f"Ann said {text} in Oslo", person="Ann", place="Oslo") for text, _ in reviews(30)
    ]


# One of each kind, for a model that knows Ann and Oslo. An emoji is two UTF-16 units.
MISTAKES = [
    tagged("😀 <b>hello</b> from Zed today", person="Zed"),
    tagged("the Oslo method works"),
    tagged("we sailed to Ann at last", place="Ann"),
    tagged("landing at Oslo Airport now", place="Oslo Airport"),
]

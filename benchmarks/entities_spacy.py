"""For entities.py: spaCy's default CPU model, from its blank pipeline, until a time limit.

It is validated after each epoch, and the best one is kept. It needs only spaCy.
"""

import json
import random
import sys
import time
from pathlib import Path

import spacy
from spacy.training import Example

folder, began, limit = Path(sys.argv[1]), *map(float, sys.argv[2:4])
spacy.util.fix_random_seed(0)
nlp = spacy.blank({"english": "en", "chinese": "zh"}.get(sys.argv[4], "xx"))
nlp.add_pipe("ner")


def read(split):
    for line in (folder / f"{split}.jsonl").read_text().splitlines():
        row = json.loads(line)
        true = nlp.make_doc(row["text"])
        spans = (true.char_span(*span, alignment_mode="expand") for span in row["label"])
        true.ents = spacy.util.filter_spans([span for span in spans if span])
        yield Example(nlp.make_doc(row["text"]), true)


train, valid, test = ([*read(split)] for split in ("train", "valid", "test"))
optimizer, best, steps = nlp.initialize(lambda: train), (-1, b""), 0
while time.time() < began + limit:
    random.shuffle(train)
    for batch in spacy.util.minibatch(train, 16):
        nlp.update(batch, drop=0.1, sgd=optimizer)
        steps += 1
        if time.time() > began + limit:
            break
    best = max(best, (nlp.evaluate(valid)["ents_f"] or 0, nlp.to_bytes()))
nlp.from_bytes(best[1])
seconds = time.time() - began

documents = nlp.pipe(one.text for one in test)
spans = [[[one.start_char, one.end_char, one.label_] for one in doc.ents] for doc in documents]
model = f"spaCy {spacy.__version__}"
print(json.dumps({"spans": spans, "seconds": seconds, "model": model, "steps": steps}))

"""Chat rows. `columns.profiles` finds the text and the label in them; this checks that it may."""

from padless.data.annotations.export import Annotation, Export, Records
from padless.data.columns.profiles import Column, chat_turns
from padless.data.labels.literals import not_classification
from padless.data.table import counted


def read_chats(records: Records) -> Export | None:
    name = next((n for n in records.columns if any(map(chat_turns, records.sample(n)[:50]))), None)
    if name is None:
        return None
    chats = [chat_turns(cell) for cell in records.columns[name].cells]
    last = [turns[-1][1] for turns in chats if turns and turns[-1][0] == "assistant"]
    replies = Column("label", 0, last)
    is_prose = replies.length > 40 and not replies.is_categorical
    if is_prose and not records.request.options.label_column and not records.has("label"):
        raise not_classification(records.source, "chats whose replies are free text")
    long = sum(sum(role == "assistant" for role, _ in turns[:-1]) > 0 for turns in chats)
    warning = f"only the last exchange is read of {counted(long)} with a longer chat."
    found = [Annotation(row, row, record) for row, record in records]
    return Export("chat rows", found, warnings=(warning,) if long else ())

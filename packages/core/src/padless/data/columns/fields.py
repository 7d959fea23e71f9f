"""The fields of a cell that holds an object or a chat."""

from itertools import takewhile

from padless.data.cells import as_text

_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}
_ROLES |= {"model": "assistant"}


def fields_of(cell: object) -> dict[object, object]:
    """An object's fields. A chat has two: the user's last message and the reply to it."""
    if isinstance(cell, dict):
        return cell
    fields: dict[object, object] = {}
    if turns := chat_turns(cell):
        if turns[-1][0] == "assistant":
            fields["label"] = turns.pop()[1]
        asked = takewhile(lambda turn: turn[0] == "user", reversed(turns))
        fields["text"] = "\n".join(reversed([text for _, text in asked]))
    return fields


def chat_turns(cell: object) -> list[tuple[str, str]]:
    """The user's and the assistant's turns, in OpenAI's or ShareGPT's layout."""
    turns = []
    for turn in cell if isinstance(cell, list) and cell and type(cell[0]) is dict else ():
        if type(turn) is dict and (role := _ROLES.get(str(turn.get("role", turn.get("from"))))):
            content = turn.get("content", turn.get("value"))
            if isinstance(content, list):
                content = [fields_of(part).get("text") or "" for part in content]
            turns.append((role, as_text(content)))
    return turns

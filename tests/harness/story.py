"""Short histories of events, each ending in a known row, with the refusals marked in place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from .broker import Message, encode
from .checkpoints import wait_for_checkpoints
from .daemon import Daemon

Story = Sequence[object]
"""Events in order: each is what `Topic.produce` takes, or a `Refused`."""

_NOTHING = object()


@dataclass(frozen=True)
class Refused:
    """An event that must become a dead letter with that SQLSTATE, and `words` in its reason."""

    event: object
    sqlstate: str
    words: str = ""


def play(daemon: Daemon, stories: Sequence[Story], *, merged: bool = True) -> None:
    """Apply the stories side by side, and insist on exactly the dead letters that they mark.

    Either all events are queued before the first write, or each is written before its story goes
    on. The topic has one partition, and no other events but those of earlier calls.
    """
    rounds = [
        [event for event in events if event is not _NOTHING]
        for events in zip_longest(*stories, fillvalue=_NOTHING)
    ]
    everything = [event for events in rounds for event in events]
    (start,) = daemon.topic.end_offsets()
    if merged and not daemon.running:
        daemon.topic.produce(map(_message, everything))
        daemon.drain()
    else:
        if not daemon.running:
            daemon.start()
        for events in rounds:
            daemon.topic.produce(map(_message, events))
            wait_for_checkpoints(daemon.db, daemon.topic)
    mistakes = list(_find_mistakes(daemon, everything, start))
    assert not mistakes, "\n".join(mistakes)


def _message(event: object) -> Message:
    event = event.event if isinstance(event, Refused) else event
    return event if isinstance(event, Message) else Message(event)


def _find_mistakes(daemon: Daemon, events: Sequence[object], start: int) -> Iterable[str]:
    letters = [each for each in daemon.db.dead_letters() if each["topic"] == daemon.topic.name]
    for offset, event in enumerate(events, start):
        found = [letter for letter in letters if letter["kafka_offset"] == offset]
        outcome = [(letter["sqlstate"], letter["reason"]) for letter in found]
        if not isinstance(event, Refused):
            if found:
                yield f"{event!r:.300} was refused: {outcome}"
            continue
        sent = _message(event)
        if len(found) != 1 or outcome[0][0] != event.sqlstate or event.words not in outcome[0][1]:
            yield f"{event!r:.300} has the dead letters {outcome}"
        elif [found[0]["message_key"], found[0]["message_value"]] != [
            encode(sent.key),
            encode(sent.value),
        ]:
            yield f"the dead letter of {event!r:.300} does not hold its bytes"

"""Things that a config chooses by name, and that a user's config file may add to."""

from collections.abc import Callable

from aai_jax.errors import InputError


class Registry[Entry]:
    """`kind` names an entry in messages, and `argument` is how a Python caller passes one."""

    def __init__(self, kind: str, argument: str, entries: dict[str, Entry]) -> None:
        self.kind, self.argument, self.entries = kind, argument, entries

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A decorator that makes a config choose the decorated class or function by `name`."""

        def add(entry: Entry) -> Entry:
            self.entries[name] = entry
            return entry

        return add

    def find(self, name: str) -> Entry:
        if name not in self.entries:
            raise InputError(
                f"there is no {self.kind} {name!r} among {', '.join(self.entries)}. If it is your "
                "own, add --config=FILE with the file that registers it; in Python, import that "
                f"file first or pass {self.argument}="
            )
        return self.entries[name]

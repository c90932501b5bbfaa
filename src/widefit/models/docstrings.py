"""An estimator's docstring inherits the parameters and attributes that its bases describe, so each is written once."""

import re

_HEADING = re.compile(r"\n\n(Parameters|Attributes)\n-+")
_ENTRY = re.compile(r"^(\w+) : .*(?:\n    .*)*", re.M)


def inherit_docstring(cls: type) -> None:
    """A class's own entry replaces that of a base. Only the parameters that the class takes are listed."""
    summary, *parts = _HEADING.split(cls.__doc__ or "")
    own = {
        title: {found[1]: found[0] for found in _ENTRY.finditer(text)} for title, text in zip(parts[::2], parts[1::2])
    }
    cls._docstring_entries = own  # type: ignore[attr-defined]
    sections: dict[str, dict[str, str]] = {"Parameters": {}, "Attributes": {}}
    for base in reversed(cls.__mro__):
        for title, entries in vars(base).get("_docstring_entries", {}).items():
            sections[title] |= entries
    taken = dict.fromkeys([*getattr(cls, "__dataclass_fields__", ()), *cls.__annotations__])
    sections["Parameters"] = {name: sections["Parameters"][name] for name in taken if name in sections["Parameters"]}
    cls.__doc__ = summary + "".join(
        f"\n\n{title}\n{'-' * len(title)}\n" + "\n".join(entries.values())
        for title, entries in sections.items()
        if entries
    )

"""Build the API reference from the docstrings, with pdoc: python docs/build_reference.py FOLDER

pdoc alone would show every member without an underscore. A class's public members are fewer: those that its docstring
lists under Attributes or Methods.
"""

import inspect
import re
import sys
from pathlib import Path

from pdoc import doc, render

import crowdvote

MODULES = [crowdvote, *filter(inspect.ismodule, (getattr(crowdvote, name) for name in crowdvote.__all__))]
_METHOD = ("crowdvote.extend", "Method")


def sections(docstring: str) -> dict[str, str]:
    parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def names_in(section: str) -> list[str]:
    """The names that head a section's entries, as in "low, high : float"."""
    heads = re.findall(r"^\S[^:\n]*", section, flags=re.M)
    return [name.strip(" *") for head in heads for name in head.split(",")]


def public_members(docstring: str) -> list[str]:
    found = sections(docstring)
    return names_in(found.get("Attributes", "")) + names_in(found.get("Methods", ""))


def _prune(cls: doc.Class) -> None:
    """Keep the public members that have more to say than the class's docstring does."""
    listed = [cls.members[name] for name in public_members(cls.docstring) if name in cls.members]
    kept = [member for member in listed if member.docstring]
    if "Parameters" in sections(cls.docstring) and "__init__" in cls.members:  # an abstract class has none
        cls.members["__init__"].docstring = ""
        kept.insert(0, cls.members["__init__"])
    cls.members = {member.name: member for member in kept}
    cls.bases = [("builtins", name, name) for _, name, _ in cls.bases if issubclass(cls.obj, Exception)]
    cls.decorators = []
    shared = []
    if crowdvote.extend.Method in cls.obj.__mro__[1:]:
        shared = [
            member for member in kept if member.name != "__init__" and hasattr(crowdvote.extend.Method, member.name)
        ]
        cls.bases = [(*_METHOD, "Method")]
    for member in shared:
        member.taken_from = (_METHOD[0], f"Method.{member.name}")
    cls.own_members = [member for member in kept if member not in shared]
    cls.inherited_members = {_METHOD: shared}
    cls.docstring = re.sub(r"^Methods\n-+\n.*?\n\n", "", cls.docstring, flags=re.M | re.S)  # the page shows each


def _with_plain_types(page: str) -> str:
    """Drop private modules from the annotations, and the arguments of ndarray. Highlighting puts tags amid both."""
    tags = "(?:<[^>]+>| )*"
    private = tags.join(["crowdvote", r"\.", "_"]) + rf"(?:\w+{tags}\.{tags})+(?=[A-Z])"
    arguments = "[tuple[typing.Any,...],numpy.dtype[typing.Any]]"
    return re.sub(rf"{private}|(?<=ndarray){tags}{tags.join(map(re.escape, arguments))}", "", page)


def build(folder: Path) -> None:
    render.configure(docformat="numpy", show_source=False)
    modules = {module.__name__: doc.Module(module) for module in MODULES}
    for module in modules.values():
        for member in module.members.values():
            if isinstance(member, doc.Class):
                _prune(member)
    pages = {f"{name.replace('.', '/')}.html": render.html_module(module, modules) for name, module in modules.items()}
    pages |= {"index.html": render.html_index(modules), "search.js": render.search_index(modules)}
    for name, page in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(_with_plain_types(page), "utf-8")


if __name__ == "__main__":
    build(Path(sys.argv[1]))

"""What is known of a Label Studio project: its controls, and its tasks' data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from crowdvote._core.addresses import shown
from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, located
from crowdvote._core.files import PathLike, local_copy
from crowdvote._read.document import open_document
from crowdvote._read.records import Records
from crowdvote._read.source import opened
from crowdvote._votes.tables.options import ReadOptions


@dataclass(frozen=True)
class Control:
    """The tag that asks a question."""

    to_name: str
    type: str
    choices: tuple[str, ...] = ()  # if the configuration lists them


@dataclass
class Project:
    controls: dict[str, Control] = field(default_factory=dict)
    tasks: list[dict[str, Any]] = field(default_factory=list)  # each one's id and data, from an export
    fields: tuple[str, ...] = ()  # that the configuration needs in a task's data

    def read_export(self, paths: Sequence[PathLike]) -> None:
        """Files other than Label Studio's full JSON say nothing of the project, and are passed over."""
        with opened(paths) as sources:
            for source in sources:
                with located(source.name):
                    document = open_document(source, ReadOptions())
                    if isinstance(document, Records) and (document.has("data") or document.has("task", "result")):
                        for _, record in document:
                            self._read_record(record)

    def _read_record(self, record: dict[str, Any]) -> None:
        task = record.get("task") if "result" in record else record
        annotations = [record] if "result" in record else record.get("annotations") or record.get("completions")
        if not isinstance(task, dict) or not isinstance(task.get("data"), dict):
            return
        self.tasks.append({key: task[key] for key in ("id", "data") if task.get(key) is not None})
        for annotation in annotations if isinstance(annotations, list) else ():
            for result in (annotation.get("result") if isinstance(annotation, dict) else None) or ():
                if isinstance(result, dict) and result.keys() >= {"from_name", "to_name", "type"}:
                    self.controls.setdefault(result["from_name"], Control(result["to_name"], result["type"]))

    def read_config(self, path: PathLike) -> None:
        try:
            with local_copy(path) as file:
                tags = list(ElementTree.fromstring(file.read_bytes()).iter())
        except OSError as error:
            raise InputError(f"{shown(path)}: cannot be read ({error.strerror or error}). Check the path.") from None
        except ElementTree.ParseError as error:
            raise InputError(f"{shown(path)}: this is not a labelling configuration in XML ({error}).") from None
        self.controls = {
            tag.attrib["name"]: Control(
                tag.attrib["toName"],
                tag.tag.lower(),
                tuple(
                    choice.get("alias") or choice.get("value", "")
                    for choice in tag.findall(".//Choice")
                    if tag.tag == "Choices"
                ),
            )
            for tag in tags
            if tag.attrib.keys() >= {"name", "toName"}
        }
        values = (tag.get("value", "") for tag in tags if "name" in tag.attrib)
        self.fields = tuple(dict.fromkeys(name for value in values for name in re.findall(r"\$(\w+)", value)))

    def tasks_of(self, items: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each item's task, by the id or by the field of the data that names the most of them."""
        keys = dict.fromkeys(key for task in self.tasks[:1] for key in task["data"])
        candidates = [{text_of(task.get("id")): task for task in self.tasks}]
        candidates += [{text_of(task["data"].get(key)).strip(): task for task in self.tasks} for key in keys]
        return max(candidates, key=lambda tasks: sum(item in tasks for item in items))

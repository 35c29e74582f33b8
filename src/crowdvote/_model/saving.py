"""A saved model: a zip of model.json and a .npy file per array. This writes format 6, and reads every format."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdvote._core.addresses import shown
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Ids
from crowdvote._core.errors import CrowdvoteError, InputError, OptionError
from crowdvote._core.files import PathLike, local_copy, whole_file
from crowdvote._model.fitted import FittedModel
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.kind import kind_named, kind_of

FORMAT = "crowdvote model"
FORMAT_VERSION = 6
# Files of format 1 leave out values that were then constants of the code.
_OPTIONS_LEFT_OUT: dict[str, dict[str, Any]] = {"bwa": {"prior_share": 0.0}}
_AUTO_CONSTANTS = {"skill_votes": 5.0, "lone_vote_doubt": 0.1, "least_doubt": 0.005}


@dataclass(frozen=True)
class Saved:
    """A file's content, in the present format."""

    recipe: dict[str, Any]  # method, options, and a recipe for each option that is itself a method
    variant: str | None  # which of its models the method fitted. Formats 1 to 4 do not say.
    annotators: Ids
    space: LabelSpace
    anonymous: bool
    cells: Array
    arrays: dict[str, Array]  # learned.NAME, tally.NAME, and from format 6 gold.NAME

    def group(self, name: str) -> dict[str, Array]:
        return {key.partition(".")[2]: values for key, values in self.arrays.items() if key.startswith(f"{name}.")}


@dataclass(frozen=True)
class SavedJob:
    questions: dict[str, Saved]
    selections: dict[str, tuple[str, ...]]


def _plain_ids(ids: Ids) -> list[Any]:
    values = ids.values.to_list()
    return values if all(isinstance(value, str | int | float) for value in values) else ids.text.to_list()


def _plain_option(value: object) -> object:
    if not isinstance(value, np.generic):
        raise OptionError(f"An option of type {type(value).__name__} cannot be saved. Use numbers, text or lists.")
    return value.item()


def _contents(recipe: dict[str, Any], fitted: FittedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    groups = {"learned": fitted.learned, "tally": fitted.tally() if fitted.tally else None, "gold": fitted.gold}
    arrays = {
        f"{group}.{name}": entry
        for group, parameters in groups.items()
        if parameters is not None
        for name, entry in parameters.to_arrays().items()
    }
    if unplain := [name for name, (values, _) in arrays.items() if values.dtype.hasobject]:
        raise OptionError(f"{unplain[0]} cannot be saved: it holds Python objects. Learn only arrays and numbers.")
    has_classes = kind_of(fitted.space).has_classes  # if not, they are the votes themselves
    header = {
        **recipe,
        "variant": fitted.learned.variant,
        "classes": _plain_ids(fitted.space.classes) if has_classes else [],
        "ordered": fitted.space.ordered,
        "scale": fitted.space.scale,
        "annotators": _plain_ids(fitted.annotators),
        "anonymous": fitted.anonymous,
        "arrays": {name: axes for name, (_, axes) in arrays.items()},
    }
    cells = fitted.pairs.cells if has_classes else np.empty(0, np.int64)
    return header, {name: values for name, (values, _) in arrays.items()} | {"cells": cells}


def _write(path: PathLike, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    header = {"format": FORMAT, "version": FORMAT_VERSION, **header}
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(header, indent=1, default=_plain_option))
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def write_model(path: PathLike, recipe: dict[str, Any], fitted: FittedModel) -> None:
    _write(path, *_contents(recipe, fitted))


def write_job_model(
    path: PathLike, models: Mapping[str, tuple[dict[str, Any], FittedModel]], selections: Mapping[str, tuple[str, ...]]
) -> None:
    """Each question's arrays are in a folder that has its number."""
    headers = []
    arrays: dict[str, Array] = {}
    for number, (question, model) in enumerate(models.items()):
        header, of_question = _contents(*model)
        headers.append({"question": question, **header})
        arrays |= {f"{number}/{name}": values for name, values in of_question.items()}
    _write(path, {"questions": headers, "selections": dict(selections)}, arrays)


def _read_one(archive: zipfile.ZipFile, header: dict[str, Any], version: int, folder: str = "") -> Saved:
    names = [*header["arrays"], "cells"]
    arrays = {name: np.load(archive.open(f"{folder}{name}.npy"), allow_pickle=False) for name in names}
    cells = arrays.pop("cells")
    if version == 1:
        header, arrays = _from_format_1(header, arrays)
    scale = header["scale"] if version >= 3 else None
    kind_named(scale)  # an unknown one is a LookupError
    recipe = {key: header[key] for key in ("method", "options", "inner_methods")}
    space = LabelSpace(Ids.of(header["classes"]), bool(header["ordered"]), scale)
    variant = header["variant"] if version >= 5 else None
    return Saved(recipe, variant, Ids.of(header["annotators"]), space, bool(header["anonymous"]), cells, arrays)


def read_model(path: PathLike) -> Saved | SavedJob:
    try:
        with local_copy(path) as file, zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read("model.json"))
            if header["format"] != FORMAT:
                raise KeyError("format")
            if (version := header["version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{shown(path)}: the model has format version {version}, and this crowdvote reads up "
                    f"to {FORMAT_VERSION}. Upgrade crowdvote."
                )
            if "questions" not in header:
                return _read_one(archive, header, version)
            entries = enumerate(header["questions"])
            questions = {
                entry["question"]: _read_one(archive, entry, version, f"{number}/") for number, entry in entries
            }
            selections = {name: tuple(options) for name, options in header["selections"].items()}
            if not questions or not all(set(options) <= questions.keys() for options in selections.values()):
                raise KeyError("questions")
            return SavedJob(questions, selections)
    except CrowdvoteError:
        raise
    except OSError as error:
        raise InputError(f"{shown(path)}: cannot be read ({error.strerror or error}). Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError):
        raise InputError(f"{shown(path)}: this is not a whole crowdvote model. Save it again.") from None


def _format_1_recipe(old: dict[str, Any]) -> dict[str, Any]:
    options = _OPTIONS_LEFT_OUT.get(old["method"], {}) | old["options"]
    inner = {name: _format_1_recipe(value) for name, value in options.items() if isinstance(value, dict)}
    plain = {name: value for name, value in options.items() if name not in inner}
    return {"method": old["method"], "options": plain, "inner_methods": inner}


def _format_1_auto_arrays(old: dict[str, Array]) -> dict[str, Array]:
    """Its two members' arrays were called NAME.even and NAME.free."""
    arrays = {".".join(reversed(name.split("."))): values for name, values in old.items()}
    if "softening" in arrays:
        arrays["temperature"], arrays["doubt"] = arrays.pop("softening")
    return arrays | {name: np.array(value) for name, value in _AUTO_CONSTANTS.items()}


def _from_format_1(header: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays as format 2 has them."""
    learned = _format_1_auto_arrays(arrays) if header["method"] == "auto" else arrays
    unsaid = {"ordered": False, "anonymous": header["annotators"] == ["anonymous"]}
    return header | _format_1_recipe(header) | unsaid, {f"learned.{name}": values for name, values in learned.items()}

"""A saved model: a zip of model.json and a .npy file per array. This writes format 2, and reads every format."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crowdvote._coding.ids import Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError
from crowdvote._core.files import PathLike, whole_file
from crowdvote._model import format1
from crowdvote._model.fitted import FittedModel

FORMAT = "crowdvote model"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Saved:
    """A file's content, in the present format."""

    recipe: dict[str, Any]  # method, options, and a recipe for each option that is itself a method
    annotators: Ids
    classes: Ids
    ordered: bool
    anonymous: bool
    cells: Array
    arrays: dict[str, Array]  # learned.NAME and tally.NAME

    def group(self, name: str) -> dict[str, Array]:
        return {key.partition(".")[2]: values for key, values in self.arrays.items() if key.startswith(f"{name}.")}


def _plain_ids(ids: Ids) -> list[Any]:
    values = ids.values.to_list()
    return values if all(isinstance(value, str | int | float) for value in values) else ids.text.to_list()


def _plain_option(value: object) -> object:
    if not isinstance(value, np.generic):
        raise OptionError(f"An option of type {type(value).__name__} cannot be saved. Use numbers, text or lists.")
    return value.item()


def write_model(path: PathLike, recipe: dict[str, Any], fitted: FittedModel) -> None:
    groups = {"learned": fitted.learned} | ({} if fitted.tally is None else {"tally": fitted.tally()})
    arrays = {f"{group}.{name}": entry for group, own in groups.items() for name, entry in own.to_arrays().items()}
    if unplain := [name for name, (values, _) in arrays.items() if values.dtype.hasobject]:
        raise OptionError(f"{unplain[0]} cannot be saved: it holds Python objects. Learn only arrays and numbers.")
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        **recipe,
        "classes": _plain_ids(fitted.space.classes),
        "ordered": fitted.space.ordered,
        "annotators": _plain_ids(fitted.annotators),
        "anonymous": fitted.anonymous,
        "arrays": {name: axes for name, (_, axes) in arrays.items()},
    }
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(header, indent=1, default=_plain_option))
        for name, (values, _) in (arrays | {"cells": (fitted.pairs.cells, ())}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def read_model(path: PathLike) -> Saved:
    try:
        with zipfile.ZipFile(Path(path)) as archive:
            header = json.loads(archive.read("model.json"))
            if header["format"] != FORMAT:
                raise KeyError("format")
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: the model has format version {header['version']}, and this crowdvote reads up "
                    f"to {FORMAT_VERSION}. Upgrade crowdvote."
                )
            names = [*header["arrays"], "cells"]
            arrays = {name: np.load(archive.open(f"{name}.npy"), allow_pickle=False) for name in names}
        cells = arrays.pop("cells")
        if header["version"] == 1:
            header, arrays = format1.upgraded(header, arrays)
        recipe = {key: header[key] for key in ("method", "options", "inner_methods")}
        annotators, classes = Ids.of(header["annotators"]), Ids.of(header["classes"])
        return Saved(recipe, annotators, classes, bool(header["ordered"]), bool(header["anonymous"]), cells, arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError):
        raise InputError(f"{path}: this is not a whole crowdvote model. Save it again.") from None

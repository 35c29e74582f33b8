"""A fit's parameters: carrying them to another batch of votes, and to and from a file."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crowdvote._coding.ids import MISSING, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, listed
from crowdvote._core.files import PathLike, whole_file
from crowdvote._engine.blocks import Pairs
from crowdvote._fitting.loop import Learned
from crowdvote._votes.gold import find_classes
from crowdvote._votes.votes import Votes

FORMAT = "crowdvote model"
FORMAT_VERSION = 1


def all_seen(learned: Learned, pairs: Pairs) -> Learned:
    """The parameters, ready to score the votes that they were learned from."""
    return learned | {"annotator_seen": np.ones(pairs.n_annotators, bool), "pair_seen": np.ones(len(pairs), bool)}


def _rows(values: Array, positions: Array) -> Array:
    taken: Array = values[positions]
    taken[positions == MISSING] = 0
    return taken


@dataclass(frozen=True)
class Fitted:
    learned: Learned
    pairs: Pairs
    annotators: Ids
    classes: Ids

    def class_spellings(self, classes: Ids, used: Array) -> Ids:
        """The model's classes in its order, spelled as in `classes` where those have them."""
        positions = find_classes(self.classes, classes.text)
        unknown = (positions == MISSING) | (np.bincount(positions + 1)[positions + 1] > 1)
        if (unknown & used).any():
            raise InputError(
                f"the model was fitted on the classes {listed(self.classes.text)}, and does not know "
                f"{listed(classes.text.filter(unknown & used))}. Fit again, with every class declared."
            )
        return Ids(self.classes.text.clone().scatter(positions[~unknown], classes.text.filter(~unknown)))

    def in_own_classes(self, votes: Votes) -> Votes:
        used = np.bincount(votes.label.codes, minlength=votes.n_classes) > 0
        if votes.gold is not None:
            used[votes.gold[votes.gold != MISSING]] = True
        return votes.with_classes(self.class_spellings(votes.label.ids, used).text)

    def aligned(self, annotators: Ids, pairs: Pairs) -> Learned:
        """The parameters with a row for each of another batch's annotators and pairs; zeros if never seen."""
        if pairs is self.pairs:
            return all_seen(self.learned, pairs)
        who = self.annotators.find(annotators.text)
        known_pair = self.pairs.find(np.maximum(who[pairs.annotator], 0), pairs.label)
        positions = {"annotator": who, "pair": np.where(who[pairs.annotator] == MISSING, MISSING, known_pair)}
        aligned = {f"{scope}_seen": found != MISSING for scope, found in positions.items()}
        for name, values in self.learned.items():
            scope = name.partition("_")[0]
            aligned[name] = _rows(values, positions[scope]) if scope in positions else values
        return aligned


def write_model(path: PathLike, recipe: dict[str, Any], fitted: Fitted) -> None:
    """A zip of model.json and a .npy file per array."""
    classes = fitted.classes.values.to_list()
    is_json = all(isinstance(value, str | int | float) for value in classes)
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        **recipe,
        "classes": classes if is_json else fitted.classes.text.to_list(),
        "annotators": fitted.annotators.text.to_list(),
        "arrays": sorted(fitted.learned),
    }
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(header, indent=1, default=lambda number: number.item()))
        for name, values in (fitted.learned | {"cells": fitted.pairs.cells}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def read_model(path: PathLike) -> tuple[dict[str, Any], Fitted]:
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
            learned = {name: np.load(archive.open(f"{name}.npy"), allow_pickle=False) for name in names}
        annotators, classes = Ids.of(header["annotators"]), Ids.of(header["classes"])
        pairs = Pairs.of_cells(learned.pop("cells"), len(annotators), len(classes))
        rows = {"pair": len(pairs), "annotator": len(annotators)}
        for name, values in learned.items():
            if (scope := name.partition("_")[0]) in rows and len(values) != rows[scope]:
                raise KeyError(name)
        recipe = {"method": header["method"], "options": header["options"]}
        return recipe, Fitted(learned, pairs, annotators, classes)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        raise InputError(f"{path}: this is not a whole crowdvote model. Save it again.") from None

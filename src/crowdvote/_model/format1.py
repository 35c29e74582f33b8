"""Reading format 1. Its files leave out values that were then constants of the code, so those are fixed here."""

from typing import Any

import numpy as np

from crowdvote._core.arrays import Array

_OPTIONS_LEFT_OUT: dict[str, dict[str, Any]] = {"bwa": {"prior_share": 0.0}}
_AUTO_CONSTANTS = {"skill_votes": 5.0, "lone_vote_doubt": 0.1, "least_doubt": 0.005}


def _recipe(old: dict[str, Any]) -> dict[str, Any]:
    options = _OPTIONS_LEFT_OUT.get(old["method"], {}) | old["options"]
    inner = {name: _recipe(value) for name, value in options.items() if isinstance(value, dict)}
    plain = {name: value for name, value in options.items() if name not in inner}
    return {"method": old["method"], "options": plain, "inner_methods": inner}


def _auto_arrays(old: dict[str, Array]) -> dict[str, Array]:
    """Its two members' arrays were called NAME.even and NAME.free."""
    arrays = {".".join(reversed(name.split("."))): values for name, values in old.items()}
    if "softening" in arrays:
        arrays["temperature"], arrays["doubt"] = arrays.pop("softening")
    return arrays | {name: np.array(value) for name, value in _AUTO_CONSTANTS.items()}


def upgraded(header: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays as format 2 has them."""
    learned = _auto_arrays(arrays) if header["method"] == "auto" else arrays
    unsaid = {"ordered": False, "anonymous": header["annotators"] == ["anonymous"]}
    return header | _recipe(header) | unsaid, {f"learned.{name}": values for name, values in learned.items()}

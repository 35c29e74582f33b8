"""Turn several annotators' votes into one label per item, even when the crowd is biased.

Start with `aggregate`, which gives a `Consensus`. `diagnose` and `report` say how far to trust it, `compare` scores the
methods against gold, and `plan` says whether more votes would help. To label later batches, fit a method such as `Auto`
or `DawidSkene`; their shared calls are described under `crowdvote.extend.Method`.
"""

import lazy_loader as _lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that `crowdvote --help` stays quick.
_find, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _find(name)

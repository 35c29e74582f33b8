"""Options as scikit-learn expects them."""

import copy
from dataclasses import dataclass, fields
from typing import Any, Self

from crowdvote._core.errors import OptionError, require_choice


@dataclass(kw_only=True, eq=False)
class Estimator:
    """The options are the dataclass's fields."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the options, as scikit-learn does.

        Parameters
        ----------
        deep : bool, default True
            Also give those of an option that is itself a method, as `outer__inner`.

        Returns
        -------
        dict
            Each option's value, by name.

        Examples
        --------
        >>> import crowdvote as cv
        >>> cv.WeightedVote(base=cv.DawidSkene(max_iter=7)).get_params()["base__max_iter"]
        7
        """
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        for outer, value in list(options.items()):
            if deep and isinstance(value, Estimator):
                options |= {f"{outer}__{inner}": setting for inner, setting in value.get_params().items()}
        return options

    def set_params(self, **options: Any) -> Self:
        """Change options in place.

        Parameters
        ----------
        **options
            New values, named as `get_params` names them.

        Returns
        -------
        Method
            This same object.

        Examples
        --------
        >>> import crowdvote as cv
        >>> cv.WeightedVote(base=cv.DawidSkene()).set_params(base__max_iter=7).base.max_iter
        7
        """
        for name, value in sorted(options.items(), key=lambda option: "__" in option[0]):  # a new base comes first
            outer, _, inner = name.partition("__")
            require_choice(f"An option of {type(self).__name__}", outer, self.get_params(deep=False))
            if not inner:
                setattr(self, outer, value)
            elif isinstance(method := getattr(self, outer), Estimator):
                method.set_params(**{inner: value})
            else:
                raise OptionError(
                    f"{name} cannot be set while {outer} is {method!r}. Give {outer} a method such as DawidSkene()."
                )
        return self

    def __copy__(self) -> Self:
        """Methods among the options are copied too, so that `set_params` on either leaves the other alone."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            vars(twin)[name] = copy.copy(value) if isinstance(value, Estimator) else value
        return twin

"""The result of a run on several questions."""

from typing import Any, NoReturn, cast

from crowdvote._core.errors import UnavailableError, listed, quoted
from crowdvote._model.results.consensus import Consensus
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._votes.job import Job


def _only_per_question(name: str) -> Any:
    advice = f"Each question has its own {name}. Use result[question].{name}."

    def refuse(_: object) -> NoReturn:
        raise UnavailableError(advice)

    return property(refuse, doc=advice)


class JobConsensus(Consensus):
    """One label per question and item, as `aggregate` gives it for several questions.

    `result[question]` is that question's own `Consensus`, which alone has classes, scores and probabilities.

    Attributes
    ----------
    questions : list of str
        The questions, in the order of the tables' rows.
    items : table
        As for `Consensus`, after a first column, `question`. Labels are text if the questions' types differ.
    annotators : table
        A row per annotator for all questions, with an empty `question`, and then a row per question and annotator.
    votes, method, model
        The `Job`, the method's name, and the fitted `JobModel`.
    classes, scores, probabilities
        Only each question's own result has these.

    Methods
    -------
    labels_by_item, probabilities_by_item, to_table, summary
        As for `Consensus`. The first two give a dict with an entry per question.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "a"], "annotator": ["ann", "bob"], "pet": ["cat", "cat"], "size": ["big", "big"]}
    >>> result = cv.aggregate(table, label=["pet", "size"])
    >>> result.items.select("question", "item", "label").rows()
    [('pet', 'a', 'cat'), ('size', 'a', 'big')]
    >>> result["size"].labels_by_item()
    {'a': 'big'}
    """

    def __init__(self, outcomes: Outcomes) -> None:
        super().__init__(outcomes)
        self._results = {str(name): Consensus(Outcomes.of_one(outcome)) for name, outcome in outcomes.units.items()}

    def __getitem__(self, question: str) -> Consensus:
        if question not in self._results:
            raise KeyError(f"There is no question {quoted(question)}. There are {listed(self._results)}.")
        return self._results[question]

    def __iter__(self) -> Any:
        return iter(self._results)

    @property
    def questions(self) -> list[str]:
        """The questions' names. Each option of a multiple selection is one, as QUESTION=OPTION."""
        return list(self._results)

    def labels_by_item(self) -> dict[str, Any]:
        """Each question's labels, keyed by the item.

        Returns
        -------
        dict
            For each question, what its own `labels_by_item` gives.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "a"], "annotator": ["ann", "bob"], "label": ["cat|dog", "dog|cat"]}
        >>> cv.aggregate(table, multiple="|").labels_by_item()
        {'label=cat': {'a': 'yes'}, 'label=dog': {'a': 'yes'}}
        """
        return {name: result.labels_by_item() for name, result in self._results.items()}

    def probabilities_by_item(self) -> dict[str, Any]:
        """Each question's probabilities, keyed by the item.

        Returns
        -------
        dict
            For each question, what its own `probabilities_by_item` gives.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "a"], "annotator": ["ann", "bob"], "label": ["cat|dog", "dog"]}
        >>> cv.aggregate(table, multiple="|", method="mv").probabilities_by_item()["label=cat"]
        {'a': {'no': 0.5, 'yes': 0.5}}
        """
        return {name: result.probabilities_by_item() for name, result in self._results.items()}

    @property
    def votes(self) -> Job:  # type: ignore[override]
        """What was aggregated."""
        return cast(Job, self._outcomes.job)

    classes = _only_per_question("classes")
    scores = _only_per_question("scores")
    probabilities = _only_per_question("probabilities")

"""Scores of a stream of comments, with bootstrap intervals."""

from dataclasses import dataclass, replace

import numpy as np

from .runs import Result

DRAWS = 2000
SCORES = ["Accuracy", "Balanced accuracy", "AUC", "Called toxic"]


@dataclass
class Stream:
    """One entry a prediction. A comment may come in several domains."""

    comment: np.ndarray
    domain: np.ndarray
    toxic: np.ndarray
    probability: np.ndarray
    called: np.ndarray

    @staticmethod
    def of(result: Result) -> "Stream":
        def column(key: str) -> np.ndarray:
            return np.array([line[key] for line in result.predictions])

        comment, domain = (np.unique(column(key), return_inverse=True)[1] for key in ("index", "domain"))
        toxic, called = column("label") == 1, column("prediction") == 1
        return Stream(comment, domain, toxic, column("probabilities")[:, 1], called)

    def with_threshold_like(self, other: "Stream") -> "Stream":
        """In each domain, calls as many comments toxic as the other does. That takes no labels."""
        called = np.zeros_like(self.called)
        for domain in np.unique(self.domain):
            (rows,) = np.nonzero(self.domain == domain)
            called[rows[np.argsort(-self.probability[rows])[: other.called[rows].sum()]]] = True
        return replace(self, called=called)

    def describe_sample(self) -> str:
        comments, toxic = len(set(self.comment)), len(set(self.comment[self.toxic]))
        return f"{len(self.comment)} predictions about {comments} comments, {toxic} of them toxic"

    def score(self, name: str, counts: np.ndarray) -> np.ndarray:
        """The mean over domains, for each row of `counts`: how often each comment was drawn."""
        by_domain = []
        for domain in np.unique(self.domain):
            rows = self.domain == domain
            weights, toxic, called = counts[:, self.comment[rows]], self.toxic[rows], self.called[rows]
            positives, negatives = weights[:, toxic], weights[:, ~toxic]
            if name == "AUC":
                gaps = self.probability[rows][toxic, None] - self.probability[rows][~toxic]
                wins = ((positives @ ((np.sign(gaps) + 1) / 2)) * negatives).sum(1)
                by_domain.append(wins / positives.sum(1) / negatives.sum(1))
            elif name == "Balanced accuracy":
                recalls = positives @ called[toxic] / positives.sum(1)
                by_domain.append((recalls + negatives @ ~called[~toxic] / negatives.sum(1)) / 2)
            else:
                by_domain.append(
                    weights @ (called == toxic if name == "Accuracy" else called) / weights.sum(1)
                )
        return 100 * np.mean(by_domain, 0)

    def counts(self) -> np.ndarray:
        """The sample itself, and then each resampling of its comments."""
        size = int(self.comment.max()) + 1
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), DRAWS)
        return np.vstack([np.ones(size), drawn])


def _with_interval(values: np.ndarray, sign: str) -> str:
    # Adding zero takes the sign off a figure that rounds to nothing.
    value, low, high = np.round([values[0], *np.percentile(values[1:], [2.5, 97.5])], 1) + 0.0
    return f"{value:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def describe(score: str, stream: Stream) -> str:
    return _with_interval(stream.score(score, stream.counts()), "")


def _differences(score: str, own: Stream, other: Stream) -> np.ndarray:
    if not np.array_equal(own.comment, other.comment):
        raise ValueError("the runs are of different streams")
    counts = own.counts()
    return own.score(score, counts) - other.score(score, counts)


def paired_difference(score: str, own: Stream, other: Stream) -> str:
    return _with_interval(_differences(score, own, other), "+")


def verdict(score: str, own: Stream, other: Stream, by: float) -> str:
    """Judges the claim that the first is ahead by more than so many points."""
    low, high = np.percentile(_differences(score, own, other)[1:], [2.5, 97.5])
    if low > by:
        return "Holds"
    return "Does not hold" if high < by else f"Can't be told; a lead over {high:.1f} is ruled out"

"""Scores of a stream of comments, for the sample and for each resampling of its comments."""

from dataclasses import dataclass, replace

import numpy as np

from .intervals import resamplings
from .runs import Result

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
        keys = ("index", "domain", "label", "prediction", "probabilities")
        index, name, label, prediction, probabilities = (np.array(result.column(key)) for key in keys)
        comment, domain = (np.unique(own, return_inverse=True)[1] for own in (index, name))
        return Stream(comment, domain, label == 1, probabilities[:, 1], prediction == 1)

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

    def score(self, name: str) -> np.ndarray:
        """The mean over domains."""
        counts, by_domain = resamplings(int(self.comment.max()) + 1), []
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

    def lead(self, name: str, other: "Stream") -> np.ndarray:
        if not np.array_equal(self.comment, other.comment):
            raise ValueError("the runs are of different streams")
        return self.score(name) - other.score(name)

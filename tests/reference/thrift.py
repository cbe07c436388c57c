"""Thrift's candidates on one domain of clean text, with W fitted directly and not in the answers' span."""

import math

import torch

from . import data
from .networks import DistilBert, load_network

BATCH, BATCHES, LABELLED = 6, 4, 3
DOUBT, KEPT, SCALE_VARIANCE = 0.15, 0.98, 0.04
# Each has a weight, whether that grows with crowding, and the variances of a bias and of the head.
CANDIDATES = [(1.0, False, 0.0, 0.0), (1.0, False, 0.3, 3.0), (1.0, True, 2.0, 30.0), (0.1, True, 2.0, 30.0)]


def likelihoods(logits: torch.Tensor, labels: torch.Tensor, doubt: float = DOUBT) -> torch.Tensor:
    return (1 - doubt) * logits.softmax(1)[range(len(labels)), labels] + doubt / logits.shape[1]


def fitted(
    logits: torch.Tensor,
    features: torch.Tensor,
    labels: torch.Tensor,
    rows: list[int],
    variances: list[float],
) -> torch.Tensor:
    """Returns all the logits under the most probable correction, given the labels of these rows."""
    classes = logits.shape[1]
    is_named = torch.isin(torch.arange(classes), labels[rows])

    def corrected(parts: list[torch.Tensor]) -> torch.Tensor:
        log_scale, biases, weights = (
            part * math.sqrt(own) for part, own in zip(parts, variances, strict=True)
        )
        return log_scale.exp() * logits + biases + features @ (weights * is_named)

    def loss(parts: list[torch.Tensor], doubt: float = DOUBT) -> torch.Tensor:
        misfit = -likelihoods(corrected(parts)[rows], labels[rows], doubt).log().sum()
        return misfit + sum(part.square().sum() for part in parts) / 2

    def descend(start: list[torch.Tensor], doubt: float) -> list[torch.Tensor]:
        parts = [part.clone().requires_grad_() for part in start]
        optimizer = torch.optim.LBFGS(parts, max_iter=200, line_search_fn="strong_wolfe")

        def closure() -> torch.Tensor:
            optimizer.zero_grad()
            value = loss(parts, doubt)
            value.backward()
            return value

        optimizer.step(closure)
        return [part.detach() for part in parts]

    origin = [torch.zeros(shape).double() for shape in [(1,), (classes,), (features.shape[1], classes)]]
    valleys = [descend(origin, DOUBT), descend(descend(origin, 0.0), DOUBT)]
    return corrected(min(valleys, key=lambda parts: float(loss(parts))))


def probabilities() -> dict[str, torch.Tensor]:
    """Plays the starter's comments. After each batch, its first few are labelled as the other class."""
    network = load_network("toxicity")
    assert isinstance(network, DistilBert)
    texts, truth = data.first_samples("toxicity", BATCH * BATCHES)
    with torch.no_grad():
        pooled = network.encode(texts, 1.0)
        logits, features = network.head(pooled).double(), network.model.pre_classifier(pooled).relu().double()
    labels, classes = 1 - truth, logits.shape[1]
    candidates, evidence = [logits] * len(CANDIDATES), torch.zeros(len(CANDIDATES))
    mean, collision, served = torch.full((classes,), 1 / classes).double(), 0.0, []
    answered: list[int] = []
    for start in range(0, len(labels), BATCH):
        end = start + BATCH
        for row in range(start, end):
            own = logits[row].softmax(0)
            collision += (float(own @ mean) - collision) / (row + 2)
            mean += (own - mean) / (row + 2)
        crowding = max(collision * classes, 1.0)
        priors = torch.tensor([weight * (crowding if is_bold else 1) for weight, is_bold, _, _ in CANDIDATES])
        weights = (priors.log() + evidence).softmax(0).double()
        served.append(torch.tensordot(weights, torch.stack(candidates), 1)[start:end].softmax(1))

        for row in range(start, start + LABELLED):
            evidence = (
                KEPT * evidence + torch.stack([likelihoods(own, labels)[row] for own in candidates]).log()
            )
            answered.append(row)
        centred, slack = features - features[:end].mean(0), 1 + 2 * math.log2(crowding)
        spread = float(centred[:end].square().sum(1).mean())
        candidates = [logits] + [
            fitted(logits, centred, labels, answered, [slack * SCALE_VARIANCE, slack * bias, head / spread])
            for _, _, bias, head in CANDIDATES[1:]
        ]
    return {"probabilities": torch.cat(served).float()}

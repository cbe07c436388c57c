"""The baselines that ask questions: BiTTA, SimATTA and EATTA."""

import copy
import math

import numpy as np
import torch
import torch.nn.functional as F

from .chacha import CLUSTER, DROPOUT, PROBE, TRAIN, Draws
from .data import Inputs
from .methods import Method, Scored
from .networks import Network, ResNet, output_layer
from .unlabelled import entropy


class Active(Method):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        assert isinstance(network, ResNet)
        self.resnet = network

    def evaluate(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.no_grad():
            features = self.resnet.encode(images, 1.0)
            return features, self.resnet.head(features)

    def train(
        self, images: torch.Tensor, momentum: float = 0.0, dropout: tuple[float, Draws] | None = None
    ) -> torch.Tensor:
        return self.resnet.head(self.resnet.encode(images, 0.0, momentum, dropout))


class Bitta(Active):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.right: list[tuple[torch.Tensor, int]] = []
        self.wrong: list[tuple[torch.Tensor, int]] = []

    def policy(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return torch.stack([self.train(images, dropout=(0.3, draws)).softmax(1) for _ in range(4)]).mean(0)

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        scored = self.evaluate(inputs)[1].softmax(1)
        with torch.no_grad():
            self.train(inputs, momentum=0.3)
            support = self.policy(inputs, Draws(PROBE, position))[range(len(labels)), scored.argmax(1)]
        rows = support.argsort()[:3]
        for row, shown in zip(rows, self.evaluate(inputs[rows])[1].argmax(1).tolist(), strict=True):
            memory = self.right if shown == labels[row] else self.wrong
            memory[:] = [*memory, (inputs[row], shown)][-self.settings["memory"] :]
        asked = torch.zeros(len(labels), dtype=torch.bool).index_fill(0, rows, True)

        images, shown_labels = zip(*self.right, *self.wrong, strict=True)
        joined, known, draws = (
            torch.cat([torch.stack(images), inputs[~asked]]),
            len(images),
            Draws(DROPOUT, position),
        )
        for _ in range(self.settings["steps"]):
            targets = torch.cat([torch.tensor(shown_labels), self.train(joined).argmax(1)[known:]])
            policy = self.policy(joined, draws)
            losses = F.cross_entropy(policy, targets, reduction="none")
            agreed = losses[known:][(policy.argmax(1) == targets)[known:]]
            terms = [losses[: len(self.right)], -losses[len(self.right) : known], agreed]
            self.descend(sum(term.mean() for term in terms if len(term)))
        self.restore(self.settings["restore"], position)
        return scored, asked


def k_means(points: np.ndarray, weights: np.ndarray, count: int, draws: Draws) -> np.ndarray:
    """Each point's squared distance to each centre, for the best of ten k-means++ starts."""

    def squares(centres: list[np.ndarray]) -> np.ndarray:
        return ((points[:, None] - np.stack(centres)) ** 2).sum(2)

    def start() -> np.ndarray:
        centres: list[np.ndarray] = []
        for _ in range(min(count, len(points))):
            chances = np.cumsum(weights * squares(centres).min(1) if centres else weights)
            centres.append(points[np.searchsorted(chances, draws.between(0, chances[-1]), side="right")])
        while True:
            owners = squares(centres).argmin(1)
            centres = [
                np.average(points[owners == one], 0, weights[owners == one]) for one in np.unique(owners)
            ]
            if (squares(centres).argmin(1) == owners).all():
                return squares(centres)

    return min((start() for _ in range(10)), key=lambda found: found.min(1) @ weights)


class SimAtta(Active):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.frozen = copy.deepcopy(network)
        self.source_like: list[tuple[torch.Tensor, int]] = []
        self.labelled: list[tuple[torch.Tensor, int]] = []
        self.weights = np.zeros(0)

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        features, logits = self.evaluate(inputs)
        source = self.frozen.head(self.frozen.encode(inputs, 1.0)).detach()
        sure = [
            row for row in entropy(source).argsort() if entropy(source)[row] < self.settings["low_entropy"]
        ]
        self.source_like += [(inputs[row], int(source[row].argmax())) for row in sure[:100]]

        unsure, known = (entropy(logits) >= self.settings["high_entropy"]).nonzero()[:, 0], len(self.labelled)
        anchors = [self.evaluate(image[None])[0] for image, _ in self.labelled]
        points = torch.cat([*anchors, features[unsure]]).double().numpy()
        count = self.settings["clusters"] + position // len(labels)
        squares = k_means(
            points, np.append(self.weights, np.ones(len(unsure))), count, Draws(CLUSTER, position)
        )
        sizes = {}
        for cluster in range(squares.shape[1]):
            members = np.flatnonzero(squares.argmin(1) == cluster)
            if len(own := members[members < known]):
                self.weights[own] += len(members) / len(own)
            else:
                sizes[int(unsure[members[squares[members, cluster].round(8).argmin()] - known])] = len(
                    members
                )
        self.labelled += [(inputs[row], int(labels[row])) for row in sorted(sizes)]
        self.weights = np.append(self.weights, [sizes[row] for row in sorted(sizes)])

        self.fit(len(labels), Draws(TRAIN, position))
        return logits.softmax(1), torch.tensor([row in sizes for row in range(len(labels))])

    def fit(self, size: int, draws: Draws) -> None:
        def loss(anchors: list[tuple[torch.Tensor, int]]) -> torch.Tensor:
            images, targets = zip(
                *[anchors[place] for place in draws.permutation(len(anchors))[:size]], strict=True
            )
            return F.cross_entropy(self.train(torch.stack(images), momentum=0.1), torch.tensor(targets))

        share = len(self.labelled) / (len(self.labelled) + len(self.source_like))
        share = min(share, 0.2) if len(self.source_like) < 100 else share
        self.optimizer = self.new_optimizer()
        for _ in range(self.settings["steps"]):
            self.descend((1 - share) * loss(self.source_like or self.labelled) + share * loss(self.labelled))


class Eatta(Method):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.recent: list[tuple[int, float]] = []
        self.shares: torch.Tensor | None = None

    def choose(self, features: torch.Tensor, scored: torch.Tensor, draws: Draws) -> int:
        hidden, matrix, bias = output_layer(self.network, features)
        noise = 0.01 * torch.tensor(draws.normal(hidden.numel())).float().view_as(hidden)
        confidence, top = scored.max(1)
        changes = (confidence - F.linear(hidden + noise, matrix, bias).softmax(1)[range(len(top)), top]).abs()
        first, *others = changes.argsort(descending=True).tolist()
        row = first
        if any(label == top[first] and change > changes[first] for label, change in self.recent):
            row = next((other for other in others if top[other] != top[first]), first)
        self.recent = [*self.recent[-1:], (int(top[row]), changes[row].item())]
        return row

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        features, logits = self.forward(inputs)
        scored = logits.detach().softmax(1)
        asked = torch.arange(len(labels)) == self.choose(features, scored, Draws(PROBE, position))
        kept = ~asked & (entropy(logits) < self.settings["margin"] * math.log(logits.shape[1]))
        losses = torch.stack([entropy(logits[kept]).mean(), F.cross_entropy(logits[asked], labels[asked])])
        gradients = [
            torch.autograd.grad(loss, list(self.adapted.values()), retain_graph=True) for loss in losses
        ]
        lengths = torch.stack([torch.cat([part.flatten() for part in parts]).norm() for parts in gradients])
        shares = 2 * lengths.flip(0) / lengths.sum()
        self.shares = shares if self.shares is None else 0.8 * self.shares + 0.2 * shares
        self.descend(self.shares @ losses)
        return scored, asked

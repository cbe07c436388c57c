"""Tent, PL, UiTTA and STAF, written from docs/methods.md with PyTorch's own optimisers."""

import math
import re

import torch
import torch.nn.functional as F

from . import chacha
from .data import Inputs
from .networks import Network

PATTERNS = {
    "norm": r"bn\d\.|downsample\.1|LayerNorm|layer_norm",
    "head": r"^(linear|fc|.*classifier)\.",
    "all": "",
}

# The scored probabilities, and which items were asked about.
Scored = tuple[torch.Tensor, torch.Tensor]


class Method:
    def __init__(self, network: Network, settings: dict) -> None:
        self.network, self.settings = network, settings
        chosen = re.compile(PATTERNS[settings["params"]])
        self.adapted = {
            name: value.requires_grad_() for name, value in network.weights.items() if chosen.search(name)
        }
        self.source = {name: value.detach().clone() for name, value in self.adapted.items()}
        kind, values = settings.get("optimizer", "adam"), list(self.adapted.values())
        if kind == "adam":
            self.optimizer = torch.optim.Adam(values, settings["lr"])
        else:
            self.optimizer = torch.optim.SGD(
                values, settings["lr"], momentum=0.9, nesterov=kind == "nesterov"
            )

    def forward(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.network.encode(inputs, self.settings.get("stored_stats", 0.0))
        return features, self.network.head(features)

    def descend(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        scored = self.forward(inputs)[1].softmax(1).detach()
        for _ in range(self.settings["steps"]):
            self.descend(self.loss(self.forward(inputs)[1]))
        return scored, torch.zeros(len(labels))


class Tent(Method):
    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return torch.distributions.Categorical(logits=logits).entropy().mean()


class PseudoLabel(Method):
    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(logits, logits.argmax(1))


class Uitta(Method):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.accepted_losses: list[float] = []

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        scored = self.forward(inputs)[1].softmax(1).detach()
        confidences, listed = scored.topk(self.settings["k"])
        own_loss, top = -confidences[:, 0].log(), listed[:, 0]
        if position < self.settings["warmup"] or len(self.accepted_losses) < 8:
            asked = torch.ones(len(labels), dtype=torch.bool)
            self.accepted_losses += own_loss[top == labels].tolist()
        else:
            asked = own_loss >= sum(self.accepted_losses) / len(self.accepted_losses)
        found = (listed == labels[:, None]).any(1)
        targets = torch.where(asked, torch.where(found, labels, -1), top)
        for _ in range(self.settings["steps"] if (targets >= 0).any() else 0):
            self.descend(F.cross_entropy(self.forward(inputs)[1], targets, ignore_index=-1))
        return scored, asked


def divergence(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    p, q = (torch.distributions.Categorical(logits=logits) for logits in (first, second))
    return (torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)).mean() / 2


class Staf(Method):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        # Each row is a feature followed by its probabilities.
        self.memory = torch.empty(0)

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        features, before = self.forward(inputs)
        views = self.settings["views"]
        draws = torch.tensor(chacha.uniform(views * features.numel(), chacha.DROPOUT, position))
        rates = 0.1 * torch.arange(1, views + 1)[:, None, None]
        masks = (draws.view(views, *features.shape) >= rates) / (1 - rates)
        self.descend(sum(divergence(before, self.network.head(features * mask)) for mask in masks) / views)
        with torch.no_grad():
            features, after = self.forward(inputs)
            scored = self.correct(inputs, features, after.softmax(1))
            self.restore(min(1.0, self.settings["rho"] * math.exp(divergence(before, after))), position)
        return scored, torch.zeros(len(labels))

    def correct(self, inputs: Inputs, features: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        current = {name: value.clone() for name, value in self.adapted.items()}
        self.assign(self.source)
        anchor_features, anchor_logits = self.forward(inputs)
        self.assign(current)
        anchor, classes = anchor_logits.softmax(1), own.shape[1]
        keep_own = (own.amax(1) >= anchor.amax(1))[:, None]
        pairs = torch.where(keep_own, torch.cat([features, own], 1), torch.cat([anchor_features, anchor], 1))
        self.memory = torch.cat([self.memory, pairs])[-self.settings["memory"] * classes :]
        cosines = F.cosine_similarity(features[:, None], self.memory[None, :, :-classes], dim=2)
        nearest, places = cosines.topk(self.settings["k"])
        return (own + (nearest.softmax(1)[:, :, None] * self.memory[places][:, :, -classes:]).sum(1)) / 2

    def restore(self, rate: float, position: int) -> None:
        sizes = [value.numel() for value in self.adapted.values()]
        draws = torch.tensor(chacha.uniform(sum(sizes), chacha.RESTORE, position)).split(sizes)
        for (name, value), draw in zip(self.adapted.items(), draws, strict=True):
            value.copy_(torch.where(draw.view_as(value) < rate, self.source[name], value))

    def assign(self, values: dict[str, torch.Tensor]) -> None:
        for name, value in self.adapted.items():
            value.copy_(values[name])


METHODS = {"tent": Tent, "pl": PseudoLabel, "uitta": Uitta, "staf": Staf}

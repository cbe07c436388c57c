"""What all methods share, and Tent, PL, UiTTA, OAL and STAF, with PyTorch's own optimisers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F

from .chacha import CUT, DROPOUT, RESTORE, Draws
from .data import Inputs
from .networks import Network

PATTERNS = {
    "norm": r"bn\d\.|downsample\.1|LayerNorm|layer_norm",
    "lower_norm": r"^(?!layer4).*(bn\d\.|downsample\.1|LayerNorm|layer_norm)",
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
        self.source = self.values()
        self.optimizer = self.new_optimizer()
        self.backward_passes = 0
        # What else a method shows of each step.
        self.working: dict[str, list[torch.Tensor]] = defaultdict(list)

    def new_optimizer(self) -> torch.optim.Optimizer:
        kind, values = self.settings.get("optimizer", "adam"), list(self.adapted.values())
        if kind == "adam":
            return torch.optim.Adam(values, self.settings["lr"])
        return torch.optim.SGD(values, self.settings["lr"], momentum=0.9, nesterov=kind == "nesterov")

    def values(self) -> dict[str, torch.Tensor]:
        return {name: value.detach().clone() for name, value in self.adapted.items()}

    def assign(self, values: dict[str, torch.Tensor]) -> None:
        for name, value in self.adapted.items():
            value.data = values[name].clone()

    @contextmanager
    def under(self, values: dict[str, torch.Tensor]) -> Iterator[None]:
        current = self.values()
        self.assign(values)
        yield
        self.assign(current)

    def restore(self, rate: float, position: int) -> None:
        draws = Draws(RESTORE, position)
        for name, value in self.adapted.items():
            chosen = torch.tensor(draws.take(value.numel()) < rate).view_as(value)
            value.data = torch.where(chosen, self.source[name], value.data)

    def forward(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.network.encode(inputs, self.settings.get("stored_stats", 0.0))
        return features, self.network.head(features)

    def descend(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        if Draws(CUT, self.backward_passes).take(1)[0] < self.settings.get("cut", 0):
            lower = (
                "embeddings.",
                *(f"encoder.layer.{layer}." for layer in range(self.settings["cut_layer"])),
            )
            for name in filter(lambda name: name.startswith(lower), self.adapted):
                self.adapted[name].grad = None
        self.backward_passes += 1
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
        confidences, listed = scored.topk(self.settings.get("k", scored.shape[1]))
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
        draws = Draws(DROPOUT, position)
        masks = [torch.tensor(draws.dropout_mask(0.1 * view, features.shape)) for view in range(1, views + 1)]
        loss = torch.stack([divergence(before, self.network.head(features * mask)) for mask in masks]).mean()
        self.descend(loss)
        with torch.no_grad():
            features, after = self.forward(inputs)
            scored = self.correct(inputs, features, after.softmax(1))
            rate = min(1.0, self.settings["rho"] * math.exp(divergence(before, after)))
            self.restore(rate, position)
            self.working["loss"].append(loss[None].detach())
            self.working["restore_rate"].append(torch.tensor([rate]))
        return scored, torch.zeros(len(labels))

    def correct(self, inputs: Inputs, features: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
        with self.under(self.source):
            anchor_features, anchor_logits = self.forward(inputs)
        anchor, classes = anchor_logits.softmax(1), own.shape[1]
        keep_own = (own.amax(1) >= anchor.amax(1))[:, None]
        pairs = torch.where(keep_own, torch.cat([features, own], 1), torch.cat([anchor_features, anchor], 1))
        self.memory = torch.cat([self.memory, pairs])[-self.settings["memory"] * classes :]
        cosines = F.cosine_similarity(features[:, None], self.memory[None, :, :-classes], dim=2)
        nearest, places = cosines.topk(min(self.settings["k"], len(self.memory)))
        self.working["cosines"].append(nearest[0])
        self.working["remembered"].append(self.memory[places[0], -classes:].flatten())
        return (own + (nearest.softmax(1)[:, :, None] * self.memory[places][:, :, -classes:]).sum(1)) / 2

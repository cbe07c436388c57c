"""The baselines that need no labels."""

import math

import torch
import torch.nn.functional as F

from .augment import augment, shuffle_patches
from .chacha import AUGMENT, Draws
from .data import Inputs
from .methods import Method, Scored
from .networks import Network


def entropy(logits: torch.Tensor) -> torch.Tensor:
    return torch.distributions.Categorical(logits=logits).entropy()


def symmetric_cross_entropy(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    one = F.cross_entropy(first, second.softmax(1), reduction="none")
    return (one + F.cross_entropy(second, first.softmax(1), reduction="none")) / 2


class Unlabelled(Method):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        """Learns from a batch, and gives the logits that are scored."""
        raise NotImplementedError

    def step(self, inputs: Inputs, labels: torch.Tensor, position: int) -> Scored:
        return self.adapt(inputs, position).detach().softmax(1), torch.zeros(len(labels))

    def reset(self) -> None:
        self.assign(self.source)
        self.optimizer = self.new_optimizer()


class Eta(Unlabelled):
    mean: torch.Tensor | None = None

    def penalty(self) -> torch.Tensor | float:
        return 0.0

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits = self.forward(inputs)[1]
        own, limit = logits.detach().softmax(1), 0.4 * math.log(logits.shape[1])
        kept = entropy(logits) < limit
        if self.mean is not None:
            kept &= F.cosine_similarity(own, self.mean[None]) < self.settings["redundancy"]
        if kept.any():
            entropies = entropy(logits[kept])
            self.descend(((limit - entropies.detach()).exp() * entropies).mean() + self.penalty())
            self.mean = own[kept].mean(0) if self.mean is None else 0.9 * self.mean + 0.1 * own[kept].mean(0)
        return logits


class Eata(Eta):
    def measure(self, batches: list[Inputs]) -> None:
        self.fisher = {name: torch.zeros_like(value) for name, value in self.source.items()}
        for inputs in batches:
            logits = self.forward(inputs)[1]
            gradients = torch.autograd.grad(
                F.cross_entropy(logits, logits.argmax(1)), list(self.adapted.values())
            )
            for name, gradient in zip(self.adapted, gradients, strict=True):
                self.fisher[name] += gradient**2 / len(batches)

    def penalty(self) -> torch.Tensor | float:
        terms = [
            (self.fisher[name] * (value - self.source[name]) ** 2).sum()
            for name, value in self.adapted.items()
        ]
        return self.settings["beta"] * sum(terms)


class RDumb(Eta):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        if position // len(inputs) % self.settings["period"] == 0:
            self.reset()
            self.mean = None
        return super().adapt(inputs, position)


class Sar(Unlabelled):
    running: float | None = None

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits = self.forward(inputs)[1]
        limit = 0.4 * math.log(logits.shape[1])
        kept = entropy(logits) < limit
        gradients = torch.autograd.grad(entropy(logits[kept]).mean(), list(self.adapted.values()))
        length = torch.cat([gradient.flatten() for gradient in gradients]).norm() + 1e-12
        steps = dict(zip(self.adapted, gradients, strict=True))
        with self.under(
            {
                name: value + self.settings["rho"] * steps[name] / length
                for name, value in self.values().items()
            }
        ):
            entropies = entropy(self.forward(inputs)[1][kept])
            loss = entropies[entropies < limit].mean()
            self.optimizer.zero_grad()
            loss.backward()
        self.optimizer.step()
        self.running = loss.item() if self.running is None else 0.9 * self.running + 0.1 * loss.item()
        if self.running < self.settings["reset_below"]:
            self.reset()
            self.running = None
        return logits


class Cotta(Unlabelled):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.teacher = self.values()

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        with torch.no_grad(), self.under(self.source):
            unsure = self.forward(inputs)[1].softmax(1).amax(1).mean() < self.settings["confidence"]
        draws, count = Draws(AUGMENT, position), self.settings["augmentations"]
        copies = [augment(inputs, draws, light=False) for _ in range(count)] if unsure else [inputs]
        with torch.no_grad(), self.under(self.teacher):
            target = torch.stack([self.forward(copy)[1] for copy in copies]).mean(0)
        logits = self.forward(inputs)[1]
        if self.settings["symmetric"]:
            self.descend(symmetric_cross_entropy(logits, target).mean())
        else:
            self.descend(F.cross_entropy(logits, target.softmax(1)))
        for name, value in self.values().items():
            self.teacher[name].lerp_(value, self.settings["teacher_rate"])
        self.restore(self.settings["restore"], position)
        return target


def rescale(values: torch.Tensor) -> torch.Tensor:
    return (values - values.min()) / (values.max() - values.min())


class Roid(Unlabelled):
    mean: torch.Tensor | None = None

    def anchor(self) -> dict[str, torch.Tensor]:
        """The weights to lean back to after a step."""
        return self.source

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits = self.forward(inputs)[1]
        own, (count, classes) = logits.detach().softmax(1), logits.shape
        mean = torch.full((classes,), 1 / classes) if self.mean is None else self.mean
        diversity = rescale(1 - F.cosine_similarity(own, mean[None]))
        weights = (3 * diversity * rescale(-entropy(logits.detach()))).exp()
        kept = diversity >= diversity.mean()
        self.mean = 0.9 * mean + 0.1 * own.mean(0)

        capped = logits[kept].softmax(1).clamp(max=0.99)
        losses = -(capped * (capped / (1 - capped) + 1e-5).log()).sum(1)
        if not isinstance(inputs, list):
            copies = augment(inputs[kept], Draws(AUGMENT, position), light=True)
            losses = losses + symmetric_cross_entropy(logits[kept], self.forward(copies)[1])
        self.descend((weights[kept] * losses).sum() / count)
        anchor = self.anchor()
        self.assign({name: 0.99 * value + 0.01 * anchor[name] for name, value in self.values().items()})

        smoothing = max(1 / count, 1 / classes) / own.mean(0).max()
        return logits * (own.mean(0) + smoothing) / (1 + smoothing * classes)


class Cmf(Roid):
    def __init__(self, network: Network, settings: dict) -> None:
        super().__init__(network, settings)
        self.hidden, self.variance = self.values(), 0.0

    def anchor(self) -> dict[str, torch.Tensor]:
        noise = self.settings["noise"] * sum(value.numel() for value in self.source.values()) / 38_400
        self.variance = 0.99**2 * self.variance + noise
        beta = max(0.89, (1 - noise) / (self.variance + 1 - noise))
        beta = beta if beta < 0.9999 else 1.0
        self.variance *= beta
        for name, value in self.values().items():
            self.hidden[name].lerp_(self.source[name], 0.01).lerp_(value, 1 - beta)
        return self.hidden


class Deyo(Unlabelled):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits, draws = self.forward(inputs)[1], Draws(AUGMENT, position)
        most = math.log(logits.shape[1])
        kept = entropy(logits) < 0.5 * most
        with torch.no_grad():
            shuffled = self.forward(torch.stack([shuffle_patches(image, draws) for image in inputs[kept]]))[1]
            confidence, top = logits[kept].softmax(1).max(1)
            drop = confidence - shuffled.softmax(1)[range(len(top)), top]
        entropies, drop = entropy(logits[kept])[drop > 0.2], drop[drop > 0.2]
        if len(drop):
            self.descend((((0.4 * most - entropies.detach()).exp() + drop.exp()) * entropies).mean())
        return logits

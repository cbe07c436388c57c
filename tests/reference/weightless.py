"""The baselines that carry no weights from one batch to the next: Augment, MEMO, LAME and T3A."""

import torch
import torch.nn.functional as F

from .augmix import with_views
from .chacha import AUGMENT, Draws
from .data import Inputs
from .networks import Network, output_layer
from .unlabelled import Unlabelled, entropy

STORED_SHARE = 0.9


class Frozen(Unlabelled):
    def __init__(self, network: Network, settings: dict) -> None:
        self.network, self.settings = network, settings
        self.adapted, self.working = {}, {}

    def read(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """Gives the input of the output layer, and the logits."""
        features = self.network.encode(inputs, 1.0)
        return output_layer(self.network, features)[0], self.network.head(features)


def logits_of_views(method: Unlabelled, image: torch.Tensor, place: int) -> torch.Tensor:
    views = with_views(image, method.settings["views"], Draws(AUGMENT, place))
    return method.network.head(method.network.encode(views, STORED_SHARE))


class Augment(Frozen):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        return torch.stack(
            [logits_of_views(self, image, place).mean(0) for place, image in enumerate(inputs, position)]
        )


class Memo(Unlabelled):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits = []
        for place, image in enumerate(inputs, position):
            self.descend(entropy(logits_of_views(self, image, place).log_softmax(1).logsumexp(0)))
            logits.append(self.network.head(self.network.encode(image[None], STORED_SHARE)).detach())
            self.reset()
        return torch.cat(logits)


class Lame(Frozen):
    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        features, logits = (part.double() for part in self.read(inputs))
        distances = torch.cdist(F.normalize(features), F.normalize(features))
        sigma = distances.topk(5, largest=False).values[:, -1].mean()
        affinity, logs = (-(distances**2) / (2 * sigma**2)).exp(), logits.log_softmax(1)
        own, last = logs, torch.tensor(torch.nan)
        for _ in range(100):
            scores = logs + affinity @ own.exp()
            own = scores.log_softmax(1)
            energy = (own.exp() * (own - scores)).sum()
            if (energy - last).abs() <= 1e-8 * last.abs():
                break
            last = energy
        return own.float()


class T3a(Frozen):
    supports: torch.Tensor | None = None

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        features, matrix, bias = output_layer(self.network, self.network.encode(inputs, 1.0))
        self.supports = torch.cat([matrix if self.supports is None else self.supports, features])
        logits = F.linear(self.supports, matrix, bias)
        order = entropy(logits).argsort()
        kept = [
            order[logits[order].argmax(1) == own][: self.settings["supports"]] for own in range(len(bias))
        ]
        templates = torch.stack([F.normalize(self.supports[rows]).sum(0) for rows in kept])
        self.supports = self.supports[torch.cat(kept)]
        return features @ F.normalize(templates).T

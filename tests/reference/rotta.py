"""RoTTA, with a memory for each class and a copy of the network as its teacher."""

import copy
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from .augment import augment
from .chacha import AUGMENT, Draws
from .data import Inputs
from .networks import Network, ResNet
from .unlabelled import Unlabelled, entropy


@dataclass(eq=False)
class Entry:
    image: torch.Tensor
    uncertainty: float
    age: int = 0


class Rotta(Unlabelled):
    def __init__(self, network: Network, settings: dict) -> None:
        assert isinstance(network, ResNet)
        self.student, self.teacher = network, copy.deepcopy(network)
        super().__init__(network, settings)
        self.size: int = settings["memory"]
        self.memory: list[list[Entry]] = [[] for _ in network.tensors[f"{network.last}.bias"]]

    def score(self, entry: Entry) -> float:
        return 1 / (1 + math.exp(-entry.age / self.size)) + entry.uncertainty / math.log(len(self.memory))

    def makes_room(self, own: list[Entry], new: Entry) -> bool:
        places = [own]
        if len(own) < self.size / len(self.memory):
            if sum(map(len, self.memory)) < self.size:
                return True
            places = [other for other in self.memory if len(other) == max(map(len, self.memory))]
        place, worst = max(
            ((one, entry) for one in places for entry in one), key=lambda pair: self.score(pair[1])
        )
        if has_room := self.score(worst) > self.score(new):
            place.remove(worst)
        return has_room

    def adapt(self, inputs: Inputs, position: int) -> torch.Tensor:
        logits = self.teacher.head(self.teacher.encode(inputs, 1.0))
        for seen, (image, own) in enumerate(zip(inputs, logits, strict=True), position + 1):
            new, place = Entry(image, float(entropy(own))), self.memory[int(own.argmax())]
            if self.makes_room(place, new):
                place.append(new)
            entries = sorted((entry for one in self.memory for entry in one), key=lambda entry: -entry.age)
            for entry in entries:
                entry.age += 1
            if seen % self.size == 0:
                self.learn(entries, Draws(AUGMENT, seen))
        return logits

    def learn(self, entries: list[Entry], draws: Draws) -> None:
        images = torch.stack([entry.image for entry in entries])
        rate = self.settings["stats_rate"]
        target = self.teacher.head(self.teacher.encode(images, 1 - rate, rate)).softmax(1)
        logits = self.student.head(self.student.encode(augment(images, draws, light=False), 1 - rate, rate))
        weights = torch.tensor([-entry.age / self.size for entry in entries]).sigmoid()
        self.descend((weights * F.cross_entropy(logits, target, reduction="none")).mean())
        for name, value in self.values().items():
            self.teacher.tensors[name].lerp_(value, self.settings["teacher_rate"])

"""The likelihood of several groups: a sum of each one's, on an integrator of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from raysim.irt.arrays import Floats, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.integration.integrator import Correction, Counts, Evaluation, Integrator
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Integration


def likelihood_of(
    model: Model, sample: Sample, method: Integration = "auto", seed: int = 0
) -> Likelihood:
    return (GroupedLikelihood if model.groups else Likelihood)(model, sample, method, seed)


def in_order(persons: Sequence[Ints], parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Each group's array by its persons, as one by all persons."""
    joined = np.concatenate(list(parts))
    if len(persons) > 1:
        joined[np.concatenate(persons)] = joined.copy()
    return joined


class GroupedIntegrator(Integrator):
    def __init__(self, persons: list[Ints], parts: list[Integrator]) -> None:
        self._persons, self.parts = persons, parts
        self.name = "ep" if any(part.name == "ep" for part in parts) else parts[0].name
        self.grid = parts[0].grid

    def evaluate(self, values: Floats) -> Evaluation:
        found = tuple(part.evaluate(own) for part, own in self._with(values))
        return Evaluation(
            sum(each.loglik for each in found),
            np.concatenate([each.gradient for each in found]),
            np.concatenate([each.item_information for each in found]),
            lambda: np.asarray(block_diag(*(each.angle_information() for each in found)), float),
            max(each.at_edge for each in found),
            found,
        )

    def correction(self, values: Floats) -> Correction | None:
        found = [part.correction(own) for part, own in self._with(values)]
        if not any(found):
            return None
        return Correction(
            values,
            sum(each.loglik for each in found if each),
            sum(each.mcse**2 for each in found if each) ** 0.5,
            [each.of_groups[0] if each else None for each in found],
        )

    def logliks(self, values: Floats) -> Floats:
        return in_order(self._persons, (part.logliks(own) for part, own in self._with(values)))

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        means, sds = zip(*(part.moments(own) for part, own in self._with(values)), strict=True)
        return in_order(self._persons, means), in_order(self._persons, sds)

    def counts(self, values: Floats) -> list[Counts]:
        return [each for part, own in self._with(values) for each in part.counts(own)]

    def _with(self, values: Floats) -> Iterable[tuple[Integrator, Floats]]:
        return zip(self.parts, values.reshape(len(self.parts), -1), strict=True)


@dataclass(frozen=True, eq=False)
class GroupedLikelihood(Likelihood):
    """Each group's grid follows its own mean and SD."""

    def integrator(self, *values: Floats, rough: bool = False) -> Integrator:
        own = zip(*map(self.model.entries.by_group, values), strict=True)
        parts = zip(self.by_group, own, strict=True)
        return self._joined([part.integrator(*each, rough=rough) for part, each in parts])

    def like(self, integrator: Integrator) -> Integrator:
        return self._joined([part.like(own) for part, own in self._with(integrator)])

    def updated(
        self, integrator: Integrator, values: Floats, last: Evaluation, *, rough: bool = False
    ) -> Integrator:
        by_group = self.model.entries.by_group(values)
        parts = [
            part.updated(own, by_group[group], last.of_groups[group], rough=rough)
            for group, (part, own) in enumerate(self._with(integrator))
        ]
        return integrator if parts == _parts(integrator) else self._joined(parts)

    def cost(self, integrator: Integrator) -> float:
        return sum(part.cost(own) for part, own in self._with(integrator))

    def is_trivial(self, integrator: Integrator) -> bool:
        return all(part.is_trivial(own) for part, own in self._with(integrator))

    def covers(self, integrator: Integrator, values: Floats) -> bool:
        own = zip(self._with(integrator), self.model.entries.by_group(values), strict=True)
        return all(part.covers(each, its) for (part, each), its in own)

    def information(self, integrator: Integrator, free: FreeParameters, x: Floats) -> Floats:
        total = np.zeros((free.size, free.size))
        for (part, own), (local, numbers) in zip(
            self._with(integrator), free.by_group, strict=True
        ):
            total[np.ix_(numbers, numbers)] += part.information(own, local, x[numbers])
        return total

    def cross_product(
        self,
        integrator: Integrator,
        free: FreeParameters,
        x: Floats,
        n_persons: int,
        power: int = 1,
    ) -> Floats:
        total, share = np.zeros((free.size, free.size)), n_persons / self.sample.n_persons
        for (part, own), (local, numbers) in zip(
            self._with(integrator), free.by_group, strict=True
        ):
            size = max(round(share * part.sample.n_persons), 4 * local.size)
            product = part.cross_product(own, local, x[numbers], size, power)
            total[np.ix_(numbers, numbers)] += product
        return total

    @property
    def persons_per_branch(self) -> float:
        return self.by_group[0].persons_per_branch

    @cached_property
    def by_group(self) -> list[Likelihood]:
        return [
            Likelihood(model, sample, self.method, self.seed + group, self.fineness)
            for group, (model, (_, sample)) in enumerate(
                zip(self.model.by_group, self._samples, strict=True)
            )
        ]

    @cached_property
    def _samples(self) -> list[tuple[Ints, Sample]]:
        return self.sample.by_group(len(self.model.groups))

    def _joined(self, parts: list[Integrator]) -> Integrator:
        return GroupedIntegrator([persons for persons, _ in self._samples], parts)

    def _with(self, integrator: Integrator) -> Iterable[tuple[Likelihood, Integrator]]:
        return zip(self.by_group, _parts(integrator), strict=True)


def _parts(integrator: Integrator) -> list[Integrator]:
    assert isinstance(integrator, GroupedIntegrator)
    return integrator.parts

"""Parameters as people read them: slopes, intercepts, guessing, means and a covariance matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.kernels.curves import GUESSING
from raysim.irt.latent import angles_of
from raysim.irt.model import FIXED, Model
from raysim.irt.parameters import Parameters

_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Natural:
    """`slopes[item, factor]` and `intercepts[item, k]`, with NaN where the model has none."""

    slopes: Floats
    intercepts: Floats
    guessing: Floats | None
    means: Floats
    covariance: Floats

    @classmethod
    def of(cls, model: Model) -> "Natural":
        latent, laid_out = model.latent(model.values), _laid_out(model, model.values)
        guessing = None if laid_out.guessing is None else 1 / (1 + np.exp(-laid_out.guessing))
        return replace(laid_out, guessing=guessing, covariance=latent.covariance)

    @classmethod
    def errors(cls, parameters: Parameters, x: Floats, covariance: Floats) -> "Natural":
        """Standard errors by the delta method, from the covariance of x. NaN where fixed."""
        model, values = parameters.model, parameters.values(x)
        by_entry = np.full(len(values), np.nan)
        by_entry[parameters.entries] = np.sqrt(covariance.diagonal())[parameters.number]
        errors, estimates = _laid_out(model, by_entry), cls.of(model.at(values))
        if errors.guessing is not None and estimates.guessing is not None:
            errors.guessing[:] *= estimates.guessing * (1 - estimates.guessing)

        latent = np.flatnonzero(parameters.is_latent)
        nudged = (parameters.values(x + _STEP * (np.arange(len(x)) == k)) for k in latent)
        changes = [(model.latent(v).covariance - estimates.covariance).ravel() for v in nudged]
        jacobian = np.reshape(changes, (len(latent), estimates.covariance.size)) / _STEP
        moves = np.abs(jacobian) > 1e-9
        block = covariance[np.ix_(latent, latent)]
        variances = (jacobian * (np.nan_to_num(block) @ jacobian)).sum(axis=0)
        known = moves.any(axis=0) & ~(np.isnan(block.diagonal()) @ moves)
        spread = np.sqrt(np.where(known, variances, np.nan))
        return replace(errors, covariance=spread.reshape(estimates.covariance.shape))

    def model(self, family: int, items: Sequence[str], factors: Sequence[str]) -> Model:
        """A model with every parameter fixed at these values."""
        pattern, sd = ~np.isnan(self.slopes), np.sqrt(self.covariance.diagonal())
        categories = 1 + (~np.isnan(self.intercepts)).sum(axis=1)
        linked = np.flatnonzero((self.covariance != 0).sum(axis=1) > 1)
        model = Model.of(family, items, factors, categories, pattern, linked.tolist())
        values = model.values.copy()
        values[model.entries("slope")] = self.slopes[pattern]
        values[model.entries("intercept")] = self.intercepts[~np.isnan(self.intercepts)]
        if self.guessing is not None:
            values[model.entries("guessing")] = np.log(self.guessing / (1 - self.guessing))
        correlation = self.covariance[np.ix_(linked, linked)] / np.outer(sd[linked], sd[linked])
        values[model.n_item_entries :] = np.concatenate((self.means, sd, angles_of(correlation)))
        return replace(model, values=values, ties=np.full(len(values), FIXED))


def _laid_out(model: Model, by_entry: Floats) -> Natural:
    by_item, depth = model.by_item(by_entry), model.loads.shape[1]
    steps = np.arange(model.categories.max() - 1)
    intercepts = np.where(steps < model.categories[:, None] - 1, by_item[:, depth + steps], np.nan)
    return Natural(
        slopes=np.where(model.pattern, model.by_factor(by_item), np.nan),
        intercepts=intercepts,
        guessing=by_item[:, -1].copy() if model.family == GUESSING else None,
        means=model.latent(by_entry).mean,
        covariance=np.empty(0),
    )

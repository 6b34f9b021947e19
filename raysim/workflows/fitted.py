"""What every fit has, whether of a test or of a log."""

from collections.abc import Sequence
from functools import cached_property

from raysim.irt.criteria import Criteria
from raysim.irt.diagnosis import Problem, Status, diagnose
from raysim.irt.estimation import Estimate
from raysim.irt.vocabulary import ItemType


class Fitted:
    """The status is computed when it is first asked for."""

    estimate: Estimate
    model: str
    itemtype: ItemType

    @property
    def item_names(self) -> Sequence[str]:
        return self.estimate.parameters.model.items

    def __repr__(self) -> str:
        return (
            f"<Fit of a {self.model} {self.itemtype} model to {self.n_persons:,} persons × "
            f"{len(self.item_names):,} items: {self.status}, loglik {self.loglik:.2f}>"
        )

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood, without any prior."""
        return self.estimate.loglik

    @property
    def n_parameters(self) -> int:
        return self.estimate.parameters.size

    @property
    def n_persons(self) -> int:
        """Persons with at least one response."""
        return self.estimate.likelihood.responses.n_respondents

    @property
    def criteria(self) -> Criteria:
        return Criteria.of(self.loglik, self.n_parameters, self.n_persons)

    aic = property(lambda self: self.criteria.aic)
    aicc = property(lambda self: self.criteria.aicc)
    bic = property(lambda self: self.criteria.bic)
    sabic = property(lambda self: self.criteria.sabic)

    @cached_property
    def problems(self) -> list[Problem]:
        """Why the status is not "converged", with the items or factors concerned."""
        return diagnose(self.estimate)

    @property
    def status(self) -> Status:
        return self.problems[0].status if self.problems else "converged"

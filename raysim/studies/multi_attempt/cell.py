"""The factors and settings of a cell, as study.toml explains them, and their possible values."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LEAST_ANSWERS, FORCED_ANSWERS = 5, 2
MOST_ROWS = 200_000_000


class Cell(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    proportion: float = Field(ge=0, le=1)
    growth: tuple[float, float]
    n_persons: int = Field(ge=1)
    n_items: int = Field(ge=FORCED_ANSWERS)

    bank: int = Field(le=100_000)
    slopes: tuple[float, ...]
    difficulties: tuple[float, ...]
    fixed_items: bool
    skip_intercept: float
    skip_ability: float
    skip_difficulty: float
    skip_coefficients: Literal["fixed", "sampled"]
    skip_rule: Literal["threshold", "bernoulli"]
    growth_rule: Literal["shift", "normal"]
    reattempt_rule: Literal["student", "item"]
    reattempt_share: float = Field(ge=0, le=1)
    max_attempts: int = Field(ge=2, le=5)
    until_correct: bool
    give_up: float = Field(ge=0, le=1)

    @property
    def most_rows(self) -> int:
        tries = self.max_attempts - (not self.until_correct)
        return self.n_persons * (2 * self.n_items + LEAST_ANSWERS) * tries

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.bank < 2 * self.n_items:
            raise ValueError(
                f"a bank of {self.bank} items can't serve two visits of {self.n_items}. "
                f"Set bank to at least {2 * self.n_items}, or n_items to at most {self.bank // 2}"
            )
        if {len(self.slopes), len(self.difficulties)} - {0, self.bank}:
            raise ValueError(
                f"slopes and difficulties list all {self.bank} items of the bank, or are empty"
            )
        if self.most_rows > MOST_ROWS:
            raise ValueError(f"a log holds up to {MOST_ROWS:,} rows. Lower n_persons or n_items")
        return self

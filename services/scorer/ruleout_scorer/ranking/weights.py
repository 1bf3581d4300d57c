"""The parameters of the scoring model."""

import tomllib
from importlib.resources import files
from pathlib import Path

from pydantic import Field

from ruleout.errors import InputError
from ruleout.model.base import FrozenModel
from ruleout.model.hypothesis import ScoreTerm


class Weights(FrozenModel, allow_inf_nan=False):
    terms: dict[ScoreTerm, float]
    none: float
    """The score of "none of these", which a candidate must exceed to be more likely than not."""
    other_mechanism: float = Field(ge=0, lt=1)
    """Probability that the component is correct but its mechanism was never proposed."""

    def compute_score(self, terms: dict[ScoreTerm, float]) -> float:
        return sum(self.terms.get(term, 0) * value for term, value in terms.items())

    def to_toml(self) -> str:
        terms = "".join(f"{term} = {weight}\n" for term, weight in self.terms.items())
        return (
            "# Written by `ruleout fit`. A hypothesis scores the sum of its terms (each 0 to 1) times these weights.\n"
            f'none = {self.none}  # the score of "none of these"\n'
            f"other_mechanism = {self.other_mechanism}  # the chance of a mechanism that was not proposed\n"
            f"\n[terms]\n{terms}"
        )


def load_weights(path: Path | None = None) -> Weights:
    """Load the weights from `path`, or the default weights if it is None."""
    file = path or files(__package__) / "weights.toml"
    try:
        return Weights.model_validate(tomllib.loads(file.read_text(encoding="utf-8")))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{file}: not a weights file, as `ruleout fit` writes them") from error

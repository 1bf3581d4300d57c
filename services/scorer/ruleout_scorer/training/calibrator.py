"""The implementation of the `Calibrator` port."""

from collections.abc import Awaitable, Callable

from ruleout.clock import Clock
from ruleout.model.hypothesis import Candidate
from ruleout.model.label import Label
from ruleout.ports.calibration import FittedWeights, StoredWeights
from ruleout_scorer.ranking.weight_versions import WeightVersionRepository
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.training.calibration import calibrate_weights
from ruleout_scorer.training.fitting import TrainingExample


class FeedbackCalibrator:
    def __init__(
        self,
        versions: WeightVersionRepository,
        list_labelled_cases: Callable[[], Awaitable[list[tuple[Label, tuple[Candidate, ...]]]]],
        clock: Clock,
    ) -> None:
        self._versions = versions
        self._list_labelled_cases = list_labelled_cases
        self._clock = clock

    async def list_versions(self) -> list[StoredWeights]:
        return [
            StoredWeights(
                version.number, version.at, version.note, version.weights.model_dump_json() if version.weights else None
            )
            for version in await self._versions.list_versions()
        ]

    async def fit_weights(self) -> FittedWeights:
        examples = [TrainingExample("team", *labelled_case) for labelled_case in await self._list_labelled_cases()]
        result = calibrate_weights(examples, await self._versions.get_active_weights(), self._versions.default_weights)
        summary = (
            f"{result.cases} incidents, each left out of its fit: top-1 {result.before.top1:.0%} to "
            f"{result.after.top1:.0%}, log loss {result.before.log_loss:.3f} to {result.after.log_loss:.3f}"
        )
        return FittedWeights(result.weights.model_dump_json(), result.wins, summary)

    async def add_version(self, weights_json: str | None, note: str) -> int:
        weights = Weights.model_validate_json(weights_json) if weights_json else None
        return (await self._versions.add_version(weights, note, self._clock())).number

"""Use cases for refitting the scorer's weights, and for listing and restoring their versions."""

from ruleout.errors import InputError
from ruleout.ports.calibration import Calibrator, FittedWeights, StoredWeights
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal

DEFAULT_WEIGHTS_VERSION = 0


class CalibrationUseCases:
    def __init__(self, calibrator: Calibrator, access_controller: AccessController, *, is_pinned: bool) -> None:
        """`is_pinned` means that the settings name a weights file, so that no stored version can take effect."""
        self._calibrator = calibrator
        self._access_controller = access_controller
        self._is_pinned = is_pinned

    async def list_versions(self, principal: Principal) -> list[StoredWeights]:
        await self._access_controller.require_permission(principal, Action.CALIBRATE)
        return await self._calibrator.list_versions()

    async def calibrate_weights(self, principal: Principal, *, dry_run: bool) -> tuple[FittedWeights, int | None]:
        """Fit weights, and activate them if they are an improvement. Return them and their version, if stored."""
        await self._access_controller.require_permission(principal, Action.CALIBRATE)
        fitted = await self._calibrator.fit_weights()
        if dry_run or not fitted.is_improvement:
            return fitted, None
        return fitted, await self._activate_weights(principal, fitted.weights_json, fitted.summary)

    async def restore_version(self, principal: Principal, version: int) -> int:
        """Activate the weights of `version` again, and return their new version."""
        weights_by_version = {stored.version: stored.weights_json for stored in await self.list_versions(principal)}
        weights_by_version[DEFAULT_WEIGHTS_VERSION] = None
        if version not in weights_by_version:
            raise InputError(f"there is no version {version}; see `ruleout calibrate --history`")
        return await self._activate_weights(principal, weights_by_version[version], f"restored version {version}")

    async def _activate_weights(self, principal: Principal, weights_json: str | None, note: str) -> int:
        if self._is_pinned:
            raise InputError("the `weights` setting names a file, which overrides every version; unset it first")
        await self._access_controller.record_action(principal, Action.CALIBRATE, "weights", note)
        try:
            return await self._calibrator.add_version(weights_json, note)
        except ConflictError:
            raise InputError("the weights were changed concurrently; run the command again") from None

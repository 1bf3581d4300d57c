"""Index all mechanisms by id and by trigger signal."""

from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.mechanisms.discovery import DefinitionError, discover_mechanisms
from ruleout_agents.model.mechanism import Mechanism


def _index_by_id(mechanisms: list[Mechanism]) -> dict[MechanismId, Mechanism]:
    """Return `mechanisms` by id in catalog order. Raise `DefinitionError` if the catalog lists other ids."""
    mechanisms_by_id = {mechanism.id: mechanism for mechanism in mechanisms}
    signals = {signal for mechanism in mechanisms for signal in mechanism.trigger_signals}
    if stale_ids := (mechanisms_by_id.keys() ^ set(MechanismId)) | (signals - set(Signal)):
        raise DefinitionError(f"mechanisms.json is stale for {', '.join(sorted(stale_ids))}; run `make generate`")
    return {mechanism_id: mechanisms_by_id[mechanism_id] for mechanism_id in MechanismId}


def _index_by_signal(mechanisms: tuple[Mechanism, ...]) -> dict[Signal, list[Mechanism]]:
    mechanisms_by_signal: dict[Signal, list[Mechanism]] = {signal: [] for signal in Signal}
    for mechanism in mechanisms:
        for signal in mechanism.trigger_signals:
            mechanisms_by_signal[signal].append(mechanism)
    return mechanisms_by_signal


MECHANISMS_BY_ID = _index_by_id(discover_mechanisms())
ALL_MECHANISMS = tuple(MECHANISMS_BY_ID.values())
MECHANISMS_BY_SIGNAL = _index_by_signal(ALL_MECHANISMS)

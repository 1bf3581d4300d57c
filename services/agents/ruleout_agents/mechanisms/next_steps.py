"""Diagnostic commands and remediations that several mechanisms share. `reasoner/commands.py` fills the placeholders."""

from ruleout.model.advice import Risk
from ruleout_agents.model.mechanism import PlatformCommand, RemediationTemplate

_STATUS_COMMAND = "systemctl status --no-pager {unit}"
_CONTAINERS_COMMAND = "docker ps --all --filter name={name}"
_PROCESSES_COMMAND = "ps -eo pid,stat,lstart,pcpu,rss,args | grep -F -e PID -e {name}"

LOGS_COMMAND = PlatformCommand(
    "{kubectl} logs {workload} --all-containers --timestamps --since-time={start} --limit-bytes=3000000",
    "docker compose logs --timestamps --since={start} {compose_service}",
    "journalctl --no-pager --output=short-iso --unit={unit} --since=@{start_seconds}",
    'tail -n 20000 "$LOG_FILE"',
)
USAGE_COMMAND = PlatformCommand(
    "{kubectl} top pods --containers | grep -F -e NAME -e {name}",
    "docker stats --no-stream | grep -F -e NAME -e {name}",
    _STATUS_COMMAND,
    _PROCESSES_COMMAND,
)
PODS_COMMAND = PlatformCommand(
    "{kubectl} get pods -o wide | grep -F -e NAME -e {name}", _CONTAINERS_COMMAND, _STATUS_COMMAND, _PROCESSES_COMMAND
)
EVENTS_COMMAND = "{kubectl} get events --sort-by=.lastTimestamp | grep -F -e REASON -e {name}"
DESCRIBE_COMMAND = PODS_COMMAND._replace(kubernetes="{kubectl} describe {workload}")
PREVIOUS_LOGS_COMMAND = LOGS_COMMAND._replace(
    kubernetes="{kubectl} logs {workload} --all-containers --previous --tail=100"
)
HISTORY_COMMAND = PODS_COMMAND._replace(kubernetes="{kubectl} rollout history {workload}")
SERVICE_COMMAND = "{kubectl} describe {service}"
NODE_COMMAND = "kubectl describe {node}"


def define_local_command(command: str) -> PlatformCommand:
    """Return templates that run `command` where the component runs."""
    return PlatformCommand(
        f"{{kubectl}} exec {{workload}} -- {command}",
        f"docker compose exec {{compose_service}} {command}",
        command,
        command,
    )


_UNDO_COMMAND = "{kubectl} rollout undo {workload}"


def define_scaling(text: str) -> RemediationTemplate:
    command_prefix = '{kubectl} scale {workload} --replicas="$REPLICAS'
    return RemediationTemplate(
        text, Risk.LOW, "Scale back to the number that it has now.", f'{command_prefix}"', f'{command_prefix}_BEFORE"'
    )


def define_edit(text: str, command: str = "{kubectl} edit {workload}") -> RemediationTemplate:
    return RemediationTemplate(
        f"{text} This restarts it.", Risk.MEDIUM, "Go back to the revision before the edit.", command, _UNDO_COMMAND
    )


def define_limit_increase(resource: str) -> RemediationTemplate:
    command = f'{{kubectl}} set resources {{workload}} --limits={resource.lower()}="$LIMIT"'
    return define_edit(f"Raise the {resource} limit of {{component}}.", command)


ROLL_BACK = RemediationTemplate(
    "Roll back the last change to {component}. First check that no data was migrated.",
    Risk.MEDIUM,
    "Apply the change again.",
    _UNDO_COMMAND,
    _UNDO_COMMAND,
    requires_change=True,
)
RESTART = RemediationTemplate(
    "Restart {component}, one replica at a time, for relief until the cause is fixed.",
    Risk.MEDIUM,
    "None: what its processes hold is lost, so take any dump or profile first.",
    PlatformCommand(
        "{kubectl} rollout restart {workload}", "docker compose restart {compose_service}", "systemctl restart {unit}"
    ),
)
ADD_REPLICAS = define_scaling("Add replicas of {component}, if what it depends on can take the load.")
CORDON_NODE = RemediationTemplate(
    "If only its pods on one node suffer, keep new pods off that node and restart them elsewhere.",
    Risk.MEDIUM,
    "Let the node take pods again.",
    'kubectl cordon "$NODE"',
    'kubectl uncordon "$NODE"',
    requires_kubernetes=True,
)
DRAIN_NODE = RemediationTemplate(
    "Move the pods off {component}, if the other nodes have room.",
    Risk.HIGH,
    "Let the node take pods again. Evicted pods do not move back.",
    "kubectl drain {node} --ignore-daemonsets",
    "kubectl uncordon {node}",
    requires_kubernetes=True,
)
RESTORE_MANIFEST_TEXT = "Save the object with `get -o yaml` first, and apply that copy."

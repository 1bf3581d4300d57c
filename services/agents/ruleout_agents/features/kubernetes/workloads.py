"""Pods, their containers, and the workloads that own them."""

from dataclasses import dataclass, field
from functools import cached_property

from ruleout_agents.features.kubernetes.objects import Json, Resource, get_field, parse_timestamp

BATCH_KINDS = ("Job", "CronJob")


@dataclass(frozen=True)
class Container:
    spec: Json
    status: Json
    is_init: bool
    """Whether it must finish before the other containers start."""

    @property
    def name(self) -> str:
        return str(self.spec.get("name"))

    @property
    def is_ready(self) -> bool:
        return bool(self.status.get("ready"))

    @property
    def restart_count(self) -> int:
        return int(self.status.get("restartCount") or 0)

    @property
    def waiting_reason(self) -> str:
        return str(get_field(self.status, "state.waiting.reason") or "")

    @property
    def running_since(self) -> float | None:
        return parse_timestamp(get_field(self.status, "state.running.startedAt"))

    @property
    def last_termination(self) -> Json:
        return get_field(self.status, "state.terminated") or get_field(self.status, "lastState.terminated")


class Pod(Resource):
    @property
    def node(self) -> str:
        return str(self["spec.nodeName"] or "")

    @property
    def is_active(self) -> bool:
        """Whether the pod has neither finished nor been deleted."""
        return self["status.phase"] not in ("Succeeded", "Failed") and not self["metadata.deletionTimestamp"]

    @cached_property
    def is_ready(self) -> bool:
        if condition := self.get_condition("Ready"):
            return self.is_active and condition.get("status") == "True"
        statuses = self["status.containerStatuses"]
        return self.is_active and self["status.phase"] == "Running" and all(status.get("ready") for status in statuses)

    @property
    def scheduling_failures(self) -> list[str]:
        """The scheduler's failure messages, oldest first."""
        messages = (
            *(event.message for event in self.get_events("FailedScheduling")),
            self.get_condition("PodScheduled").get("message"),
        )
        return [message for message in messages if message]

    @cached_property
    def containers(self) -> list[Container]:
        status_list = (*self["status.initContainerStatuses"], *self["status.containerStatuses"])
        statuses = {status.get("name"): status for status in status_list}
        return [
            Container(spec, statuses.get(spec.get("name"), {}), is_init and spec.get("restartPolicy") != "Always")
            for is_init, group in ((True, "spec.initContainers"), (False, "spec.containers"))
            for spec in self[group]
        ]


@dataclass(eq=False)
class Workload:
    component: str
    resource: Resource
    """The workload object. Its `raw` is empty if it is known only from the owner references of its pods."""
    pods: list[Pod] = field(default_factory=list)
    child_controllers: list[Resource] = field(default_factory=list)
    """The ReplicaSets of a Deployment, or the Jobs of a CronJob."""

    @property
    def namespace(self) -> str:
        return self.resource.namespace

    @property
    def is_batch(self) -> bool:
        return self.resource.kind in BATCH_KINDS

    @cached_property
    def active_pods(self) -> list[Pod]:
        """The active pods, unready ones first."""
        return sorted((pod for pod in self.pods if pod.is_active), key=lambda pod: (pod.is_ready, pod.name))

    @cached_property
    def template_location(self) -> tuple[Resource, str]:
        """The object that contains the pod template, and the path prefix of the template."""
        for path in ("spec.template", "spec.jobTemplate.spec.template"):
            if self.resource[path]:
                return self.resource, f"{path}."
        return next(iter(self.active_pods or self.pods), self.resource), ""

    @property
    def spec(self) -> Json:
        return self.template_location[0][f"{self.template_location[1]}spec"]

    @cached_property
    def label_sets(self) -> list[Json]:
        """The labels of each active pod, then of the template. Operators add labels to running pods."""
        return [
            *(pod.labels for pod in self.active_pods),
            self.template_location[0][f"{self.template_location[1]}metadata.labels"],
        ]

    @cached_property
    def containers(self) -> list[Json]:
        """The specs of the containers that run concurrently, sidecars included."""
        sidecars = (
            container
            for container in get_field(self.spec, "initContainers")
            if container.get("restartPolicy") == "Always"
        )
        return [*get_field(self.spec, "containers"), *sidecars]

    @property
    def all_containers(self) -> list[Json]:
        """The template's containers and those of one active pod, which include any that a mesh injected."""
        return [*self.containers, *(container.spec for pod in self.active_pods[:1] for container in pod.containers)]

    @cached_property
    def desired_replicas(self) -> int:
        for path in ("spec.replicas", "status.desiredNumberScheduled"):
            if isinstance(count := self.resource[path], int):
                return count
        return 1 if self.resource.raw and self.resource.kind in ("Deployment", "StatefulSet") else len(self.active_pods)

    @cached_property
    def ready_replicas(self) -> int:
        if self.pods:
            return sum(pod.is_ready for pod in self.pods)
        return int(self.resource["status.readyReplicas"] or self.resource["status.numberReady"] or 0)

    @cached_property
    def has_status(self) -> bool:
        """Whether the runtime state is known. It is not for a manifest that was never applied."""
        return bool(self.resource["status"] or self.resource["metadata.uid"] or any(pod["status"] for pod in self.pods))

    @property
    def has_restarted(self) -> bool:
        return any(container.restart_count for pod in self.active_pods for container in pod.containers)

    @property
    def is_degraded(self) -> bool:
        """Whether a desired pod is missing or not ready."""
        return (
            self.has_status
            and not self.is_batch
            and (self.ready_replicas < self.desired_replicas or self.ready_replicas < len(self.active_pods))
        )


def describe_memory_limit(container: Container) -> str:
    limit = get_field(container.spec, "resources.limits.memory")
    return f"container {container.name} has " + (f"a memory limit of {limit}" if limit else "no memory limit")

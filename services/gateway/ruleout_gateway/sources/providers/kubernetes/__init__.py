"""The objects, pod logs and rollouts of one Kubernetes cluster."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from pydantic import Field, FilePath

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.kubernetes.objects import build_objects_table
from ruleout_gateway.formats.kubernetes.redaction import ObjectRedactor
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import HttpResponse, SourceHttpClient, encode_path_segment
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import Fetcher, LiveSource, SourceDefinition
from ruleout_gateway.sources.providers.kubernetes.kubeconfig import create_cluster_client, translate_credential_error
from ruleout_gateway.sources.providers.kubernetes.pod_logs import fetch_pod_logs
from ruleout_gateway.sources.providers.kubernetes.rollouts import build_rollouts_table

PAGE_SIZE = 500
MAX_PAGE_COUNT = 20
MAX_INCIDENT_AGE = timedelta(hours=1)
"""How long after the window's end the current state of objects is still relevant to the incident."""

_NAMESPACED_RESOURCES = {
    "v1": "pods services endpoints events configmaps persistentvolumeclaims serviceaccounts resourcequotas limitranges",
    "apps/v1": "deployments replicasets statefulsets daemonsets",
    "batch/v1": "jobs cronjobs",
    "autoscaling/v2": "horizontalpodautoscalers",
    "networking.k8s.io/v1": "ingresses networkpolicies",
}
_CLUSTER_SCOPED_RESOURCES = ("v1/nodes", "v1/persistentvolumes", "storage.k8s.io/v1/storageclasses")
_METADATA_ONLY_HEADERS = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}

KubernetesObject = dict[str, Any]


class KubernetesSettings(SourceSettings):
    kubeconfig: FilePath | None = None
    """Defaults to the pod's service account, then `KUBECONFIG`, then `~/.kube/config`."""
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    """Read in addition to the alert's namespace. If there is neither, the context's namespace is read."""
    kinds: tuple[Annotated[str, Field(pattern=r"^([a-z0-9][a-z0-9.-]*/)?v[a-z0-9]+/[a-z0-9]+$")], ...] = ()
    """Additional namespaced kinds, such as `argoproj.io/v1alpha1/rollouts`. For `v1/secrets`, only metadata is read."""


class _ListResponse(msgspec.Struct, rename="camel"):
    kind: str
    api_version: str
    metadata: dict[str, Any] = {}
    items: list[KubernetesObject] | None = None


class KubernetesSource(LiveSource[KubernetesSettings]):
    fallback_kinds = (DataKind.LOGS,)

    def __init__(self, name: str, settings: KubernetesSettings) -> None:
        super().__init__(name, settings)
        client, self._default_namespace = create_cluster_client(name, settings.kubeconfig, settings.context)
        self.http = SourceHttpClient(client, self.policy, settings)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {
            DataKind.KUBERNETES: self._fetch_objects,
            DataKind.LOGS: self._fetch_logs,
            DataKind.CHANGES: self._fetch_changes,
        }

    async def close(self) -> None:
        await self.http.close()

    async def _fetch_objects(self, context: QueryContext) -> None:
        if datetime.now(UTC) - context.window.end > MAX_INCIDENT_AGE:
            raise SourceError("a cluster shows only its present state, and the incident is long past")
        kinds = [f"{group}/{plural}" for group, names in _NAMESPACED_RESOURCES.items() for plural in names.split()]
        namespaced_objects, cluster_objects, node_events = await gather_or_cancel(
            self._list_namespaced_objects(context, *dict.fromkeys([*kinds, *self.settings.kinds])),
            self._list_resources(context, [(kind, None) for kind in _CLUSTER_SCOPED_RESOURCES]),
            self._list_objects(context, "v1/events", "default", fieldSelector="involvedObject.kind=Node"),
        )
        # Returning only nodes would hide that the alert's namespace is empty or absent from this cluster.
        if any(item["kind"] not in ("ConfigMap", "ServiceAccount") for item in namespaced_objects) or context.failures:
            objects = [*namespaced_objects, *cluster_objects, *node_events]
            context.tables.append(
                await context.parse_response(lambda file: build_objects_table(objects, file, ObjectRedactor()))
            )

    async def _fetch_logs(self, context: QueryContext) -> None:
        await fetch_pod_logs(self.http, context, await self._list_namespaced_objects(context, "v1/pods"))

    async def _fetch_changes(self, context: QueryContext) -> None:
        revisions = await self._list_namespaced_objects(context, "apps/v1/replicasets", "apps/v1/controllerrevisions")
        context.tables.append(build_rollouts_table(revisions, context.window))
        for namespace in self._select_namespaces(context):
            context.add_citation(f"kubectl get replicasets,controllerrevisions --namespace {namespace!r}", None)

    def _select_namespaces(self, context: QueryContext) -> list[str]:
        namespaces = filter(None, (context.incident.namespace, *self.settings.namespaces))
        return list(dict.fromkeys(namespaces)) or [self._default_namespace]

    async def _list_namespaced_objects(self, context: QueryContext, *kinds: str) -> list[KubernetesObject]:
        return await self._list_resources(
            context, [(kind, namespace) for namespace in self._select_namespaces(context) for kind in kinds]
        )

    async def _list_resources(
        self, context: QueryContext, resources: list[tuple[str, str | None]]
    ) -> list[KubernetesObject]:
        return [
            item
            for objects in await gather_or_cancel(*(self._list_objects(context, *resource) for resource in resources))
            for item in objects
        ]

    async def _list_objects(
        self, context: QueryContext, kind: str, namespace: str | None, **selectors: str
    ) -> list[KubernetesObject]:
        """Return all objects of `kind`, or none on failure: a partial list would imply that objects do not exist."""
        group, _, plural = kind.rpartition("/")
        with context.capture_failure(f"{plural} in {namespace}" if namespace else plural):
            namespace_path = f"/namespaces/{encode_path_segment(namespace)}" if namespace else ""
            path = f"/{'apis' if '/' in group else 'api'}/{group}{namespace_path}/{plural}"
            headers = _METADATA_ONLY_HEADERS if kind == "v1/secrets" else None
            objects: list[KubernetesObject] = []
            continue_token = None
            for _ in range(MAX_PAGE_COUNT):
                parameters = {"limit": PAGE_SIZE, "continue": continue_token, **selectors}
                page = (await self._fetch_page(context, path, parameters, headers)).decode_json(_ListResponse)
                type_meta = ("v1", "Secret") if headers else (page.api_version, page.kind.removesuffix("List"))
                for item in page.items or ():
                    item["metadata"].pop("managedFields", None)
                    objects.append(item | {"apiVersion": type_meta[0], "kind": type_meta[1]})
                if not (continue_token := page.metadata.get("continue")):
                    return objects
            raise SourceError(f"there are more than {MAX_PAGE_COUNT * PAGE_SIZE:,}")
        return []

    async def _fetch_page(
        self, context: QueryContext, path: str, parameters: Mapping[str, Any], headers: dict[str, str] | None
    ) -> HttpResponse:
        try:
            with translate_credential_error():
                return await self.http.get(context, path, parameters, headers)
        except SourceError as error:
            # The server's message names the kind, which would produce one problem line per kind.
            if error.status == 403:
                raise SourceError("HTTP 403 (Ruleout's account may not list them)", 403) from None
            raise


SOURCE = SourceDefinition(KubernetesSource, KubernetesSettings)

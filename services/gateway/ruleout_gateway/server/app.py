"""The HTTP application."""

import warnings
from importlib.metadata import version
from typing import Any

import httpx2
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from ruleout.config.settings import Settings
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.transports.base.error_responses import ErrorResponse, register_error_handlers
from ruleout_gateway.transports.base.middleware import PROBE_PATHS, AuthenticationMiddleware
from ruleout_gateway.transports.mcp.endpoint import create_mcp_route
from ruleout_gateway.transports.rest.admin_routes import create_admin_router
from ruleout_gateway.transports.rest.investigation_routes import create_investigation_router
from ruleout_gateway.transports.rest.learning_routes import create_learning_router
from ruleout_gateway.transports.rest.question_routes import create_question_router
from ruleout_gateway.transports.web.router import create_web_router
from ruleout_gateway.transports.webhooks.handler import WebhookHandler
from ruleout_gateway.transports.webhooks.routes import add_webhook_routes

_ERROR_RESPONSE = {"content": {"application/json": {"schema": ErrorResponse.model_json_schema()}}}


class RuleoutApi(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the bearer scheme to the schema. FastAPI cannot infer it, because middleware checks the tokens."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def create_app(
    dependencies: ApplicationDependencies, application: Application, settings: Settings, http_client: httpx2.AsyncClient
) -> FastAPI:
    # FastAPI silences this warning about its own aliases, but not for models that are built on first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    app = RuleoutApi(
        title="Ruleout",
        version=version("ruleout"),
        # FastAPI's pages for reading the schema load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={
            "auto_configure": False,
            "operation_spans": False,
            "exclude": lambda scope: scope.get("path") in PROBE_PATHS,
        },
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"description": "Refused", **_ERROR_RESPONSE},
            503: {"description": "Try again", **_ERROR_RESPONSE},
        },
    )
    add_webhook_routes(app, application, WebhookHandler(application, settings, dependencies.clock, http_client))
    app.include_router(create_investigation_router(application))
    app.include_router(create_question_router(application.questions))
    app.include_router(create_learning_router(application.learning))
    app.include_router(create_admin_router(application.administration))
    app.include_router(create_web_router(application, settings.api), include_in_schema=False)
    app.router.routes.append(create_mcp_route(application, settings.api.body_bytes))
    liveness_path, readiness_path = PROBE_PATHS

    @app.get(liveness_path, tags=["probes"], openapi_extra={"security": []})
    async def is_alive() -> JSONResponse:
        return JSONResponse({"detail": "alive"})

    @app.get(readiness_path, tags=["probes"], openapi_extra={"security": []})
    async def is_ready() -> JSONResponse:
        if await dependencies.is_ready():
            return JSONResponse({"detail": "ready"})
        return JSONResponse({"detail": "the bus or the store does not answer"}, 503)

    register_error_handlers(app)
    app.add_middleware(AuthenticationMiddleware, access_controller=application.access_controller, settings=settings.api)
    return app

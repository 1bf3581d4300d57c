"""Assemble the routes of all web pages."""

from fastapi import APIRouter, Depends

from ruleout.config.gateway import ApiSettings
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.transports.web.authentication import SessionAuthenticator
from ruleout_gateway.transports.web.investigation_pages import add_investigation_pages
from ruleout_gateway.transports.web.learning_pages import add_learning_pages
from ruleout_gateway.transports.web.public_routes import create_public_router
from ruleout_gateway.transports.web.responses import PageRoute
from ruleout_gateway.transports.web.steering_forms import add_steering_forms


def create_web_router(application: Application, settings: ApiSettings) -> APIRouter:
    sessions = application.sessions
    authenticator = SessionAuthenticator(application.access_controller, sessions, str(settings.public_url or ""))
    authenticated_router = APIRouter(route_class=PageRoute, dependencies=[Depends(authenticator.authenticate_request)])
    add_investigation_pages(authenticated_router, application, authenticator)
    add_steering_forms(authenticated_router, application)
    add_learning_pages(authenticated_router, application.learning)
    router = APIRouter()
    router.include_router(create_public_router(application.access_controller, sessions, authenticator))
    router.include_router(authenticated_router)
    return router

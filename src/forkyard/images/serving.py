"""Declares a recipe's services, and sees that they start."""

from msgspec.structs import replace

from forkyard import progress
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Serve
from forkyard.sandbox import services
from forkyard.sandbox.sandbox import Options, Sandbox
from forkyard.store.environment import Environment, Service
from forkyard.store.store import Store


def declare(store: Store, environment: Environment, step: Serve) -> Environment:
    """The environment with one more service. Raises StepFailed if that can't start."""
    service = Service(
        step.name,
        step.command,
        step.ready,
        directory=environment.directory,
        variables=environment.variables,
        user=step.user,
    )
    services.check(service, environment.services)
    serving = replace(environment, services=(*environment.services, service))
    progress.step(step.title)
    check(store, serving, step.title)
    return serving


def check(store: Store, environment: Environment, title: str) -> None:
    """Raise StepFailed, for the step with that title, unless every service starts."""
    try:
        if environment.services:
            Sandbox(store, environment).close()
    except services.ServiceFailed as error:
        raise StepFailed(f"{title} failed. {error.cause}", error.log) from error


def start(store: Store, environment: Environment) -> Sandbox:
    """A sandbox for the tests. If a service fails only now, so will they, and not the build."""
    try:
        return Sandbox(store, environment)
    except services.ServiceFailed as error:
        progress.warn(error.cause)
        return Sandbox(store, environment, Options(services=False))

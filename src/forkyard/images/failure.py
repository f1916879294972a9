"""The failure of a build step."""

from forkyard.errors import ForkyardError


class StepFailed(ForkyardError):
    """A step's command failed. The builder turns this into a repair or a verdict."""

    def __init__(self, cause: str, log: str) -> None:
        super().__init__(cause)
        self.log = log

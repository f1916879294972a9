"""The step that every recipe starts with, whatever its language, so that all share its layer."""

from forkyard.recipes.recipe import Apt

FOUNDATION = Apt(("build-essential", "ca-certificates", "git", "netbase", "pkg-config", "tzdata"))

"""Changed copies of a recipe. Each change goes where it keeps the most cached layers in use."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from forkyard.recipes.recipe import Apt, Checkout, Install, Recipe, Run, Step, Suite, Variables


def replacing(recipe: Recipe, old: Step, *new: Step) -> Recipe:
    """With some steps in the place of one."""
    index = recipe.steps.index(old)
    return replace(recipe, steps=(*recipe.steps[:index], *new, *recipe.steps[index + 1 :]))


def appending(recipe: Recipe, *steps: Step) -> Recipe:
    """With those of the steps that it lacks at its end, where nothing else has to run again."""
    return replace(recipe, steps=(*recipe.steps, *(s for s in steps if s not in recipe.steps)))


def before_source(recipe: Recipe, *steps: Step) -> Recipe:
    """With those of the steps that it lacks before its source, where other projects share them."""
    first = halves(recipe)[1][0]
    return replacing(recipe, first, *(s for s in steps if s not in recipe.steps), first)


def distinct(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Each step where it first occurs."""
    kept: list[Step] = []
    kept.extend(step for step in steps if step not in kept)
    return tuple(kept)


def rewording(recipe: Recipe, step: Install | Run, old: str, new: str) -> Recipe:
    """With other text in a step's command."""
    return replacing(recipe, step, replace(step, command=step.command.replace(old, new)))


def halves(recipe: Recipe) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    """The steps before its source and before any written one, and the rest."""
    index = [isinstance(step, Checkout) or step.is_written for step in recipe.steps].index(True)
    return recipe.steps[:index], recipe.steps[index:]


def with_suites(recipe: Recipe, change: Callable[[Suite], Suite]) -> Recipe:
    """With each part of its suite changed."""
    return replace(recipe, suite=recipe.suite and Suite.of(map(change, recipe.suite.parts)))


def with_apt(recipe: Recipe, packages: Iterable[str], *, late: bool = False) -> Recipe:
    """With those of the Debian packages that it lacks: `late` if only the tests need them."""
    asked = {name for step in recipe.steps if isinstance(step, Apt) for name in step.packages}
    new = tuple(sorted(set(packages) - asked))
    if not new:
        return recipe
    return appending(recipe, Apt(new, apart=True)) if late else before_source(recipe, Apt(new))


def with_variables(recipe: Recipe, values: Mapping[str, str], before: Step | None = None) -> Recipe:
    """With variables set from a step on, or else for every sandbox."""
    known = variables(recipe)
    step = Variables({name: value for name, value in values.items() if known.get(name) != value})
    if not step.values:
        return recipe
    return replacing(recipe, before, step, before) if before else appending(recipe, step)


def with_words(recipe: Recipe, words: str, *names: str) -> Recipe:
    """With options added to variables, such as CFLAGS, for all that follows the source."""
    known = variables(recipe)
    lacking = [name for name in names if words not in known.get(name, "")]
    values = {name: f"{known.get(name, '')} {words}".strip() for name in lacking}
    return with_variables(recipe, values, before=halves(recipe)[1][0])


def variables(recipe: Recipe) -> dict[str, str]:
    """The variables that it sets."""
    steps = (step for step in recipe.steps if isinstance(step, Variables))
    return {name: value for step in steps for name, value in step.values.items()}

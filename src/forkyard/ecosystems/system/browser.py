"""The rule for tests that drive a browser, which their tools would download."""

import re

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Run

_CHROMIUM = "/usr/local/bin/chromium"
_NO_CHROME = re.compile(
    r"No binary for Chrom\w+ browser"
    r"|Could not find (expected browser|Chrom(e|ium)|browser revision)"
    r"|Chromium revision is not downloaded|Failed to launch (the browser process|chrome)"
    r"|Browser was not found at|No Chrome installations found|The CHROME_PATH environment variable"
    r"|(?i:chromedriver['\"]? (executable )?(needs to be|could not be found|not found))"
    r"|Unable to (obtain|locate|find)[\w ]* (chromedriver|driver for chrome)"
    r"|cannot find Chrome binary|Could not find an executable for the browser"
    r'|"google-chrome": executable file not found'
)
_NO_FIREFOX = re.compile(r"No binary for Firefox\w* browser|Cannot start Firefox")
_PLAYWRIGHT = re.compile(r"Executable doesn't exist at (/[\w./-]*/ms-playwright/chrom[\w./-]+)")

# Chromium's own sandbox can't be made inside ours, and /dev/shm counts as memory.
_WRAPPER = Run(
    "Letting Chromium start in a sandbox",
    f"""\
echo '#!/bin/sh' >{_CHROMIUM}
echo 'exec /usr/bin/chromium --no-sandbox --disable-dev-shm-usage "$@"' >>{_CHROMIUM}
chmod +x {_CHROMIUM}
ln -sf chromium /usr/local/bin/google-chrome""",
)
_VARIABLES = (
    "CHROME_BIN",
    "CHROMIUM_BIN",
    "CHROME_PATH",
    "PUPPETEER_EXECUTABLE_PATH",
    "BROWSER_PATH",
)


def browser(failure: Failure) -> Changes:
    """Karma, Puppeteer, Playwright or Selenium finds no browser: install Debian's."""
    text, recipe = f"{failure.text}\n{failure.skips}", failure.recipe
    if failure.step:
        return
    if found := _NO_FIREFOX.search(text):
        recipe = edits.with_apt(recipe, ["firefox-esr"], late=True)
        yield (
            found[0],
            edits.with_variables(recipe, {"FIREFOX_BIN": "firefox-esr", "MOZ_HEADLESS": "1"}),
        )
    elif found := _PLAYWRIGHT.search(text) or _NO_CHROME.search(text):
        recipe = edits.with_apt(recipe, ["chromium", "chromium-driver"], late=True)
        recipe = edits.with_variables(
            edits.appending(recipe, _WRAPPER), dict.fromkeys(_VARIABLES, _CHROMIUM)
        )
        if found.re is _PLAYWRIGHT:
            link = f'mkdir -p "$(dirname {found[1]})" && ln -sf {_CHROMIUM} {found[1]}'
            recipe = edits.appending(recipe, Run("Putting Chromium where Playwright looks", link))
        yield found[0], recipe

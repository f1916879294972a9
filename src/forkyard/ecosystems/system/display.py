"""The rule for tests that need a screen."""

import re

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import Recipe, Run, Serve

_DISPLAY = ":99"
_READY = "/dev/shm/.display"  # Unlike its socket, this is never left over from a fork's parent.
_XVFB = Serve(
    "display",
    f"rm -f /tmp/.X99-lock; exec /usr/bin/Xvfb {_DISPLAY} -screen 0 1280x1024x24 -ac -noreset"
    f" -nolisten tcp -nolisten local -displayfd 3 3>{_READY}",
    ready=f"test -s {_READY}",
)
_AUTHORITY = Run("Making the file of X logins that Xlib insists on", "touch /root/.Xauthority")

_NO_DISPLAY = re.compile(
    r"no display name and no \$DISPLAY"  # Tk
    r"|KeyError: 'DISPLAY'|Xlib\.error\.Display(Name|Connection)Error|NoSuchDisplayException"
    r"|No X11 DISPLAY variable|Missing X server or \$DISPLAY|Unable to access the X Display"
    r"|DISPLAY (environment )?(variable )?(is )?(not set|missing)|No available video device"
    r"|(?i:(can ?not|can't|could ?n[o']t|unable to|failed to) (open|connect to) (the )?"
    r"(X(11)? server|(X(11)? )?display)\b"
    r"|\b(no|needs?|requires?) (an? )?"
    r"(X(11)?[ -](server|display)|\$?display(?=$| available| found))"
    r"|\bdisplay (is )?(not available|required))",
    re.MULTILINE,
)
# Qt aborts after saying so, and a runner that captures output takes the words with it.
_QT = re.compile(
    r'(load|find) the Qt platform plugin "xcb"|no Qt platform plugin could be initialized'
    r"|qt\.qpa\.xcb: could not connect to display|QXcbConnection: Could not connect"
)
_ABORTED = re.compile(r"Fatal Python error: Aborted")
_QT_BINDING = re.compile(r"(?i)(pyqt[56]|pyside[26])")
_QT_LIBRARIES = (
    *("libdbus-1-3", "libegl1", "libfontconfig1", "libglib2.0-0", "libice6", "libsm6"),
    *("libxcb-cursor0", "libxcb-icccm4", "libxcb-image0", "libxcb-keysyms1", "libxcb-randr0"),
    *("libxcb-render-util0", "libxcb-shape0", "libxcb-xinerama0", "libxkbcommon-x11-0"),
)


def virtual_display(failure: Failure) -> Changes:
    """A toolkit finds no X server: run Xvfb. Qt also needs the libraries of its X plugin."""
    text, recipe = f"{failure.text}\n{failure.skips}", failure.recipe
    # Memory shows the evidence without the packages.
    may_be_qt = not failure.packages or any(_QT_BINDING.match(p.name) for p in failure.packages)
    if failure.step:
        return
    if found := _QT.search(text) or (may_be_qt and _ABORTED.search(text)):
        yield found[0], _with_display(edits.with_apt(recipe, _QT_LIBRARIES, late=True))
    elif found := _NO_DISPLAY.search(text):
        yield found[0], _with_display(recipe)


def _with_display(recipe: Recipe) -> Recipe:
    recipe = edits.appending(edits.with_apt(recipe, ["xvfb"], late=True), _AUTHORITY)
    return edits.appending(edits.with_variables(recipe, {"DISPLAY": _DISPLAY}), _XVFB)

"""Checks the OpenPGP signature on a Debian archive's InRelease file, with gpgv or sqv."""

import base64
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from forkyard.errors import HostError, InputError
from forkyard.host import debian
from forkyard.host.settings import Settings

_CLEARSIGNED = (
    rb"(?s)-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: [^\n]*\n)*\n(.*?)\n"
    rb"(-----BEGIN PGP SIGNATURE-----\n.*?\n-----END PGP SIGNATURE-----)\s*"
)
_ARMOURED_KEYS = rb"(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?\n\s*\n(.*?)\n[=-]"


class CannotVerify(HostError):
    """This machine lacks the keyring or a program to check signatures with."""


@dataclass(frozen=True)
class Verifier:
    """A program that checks signatures, and the keys that it trusts."""

    program: Path
    keyring: Path

    @classmethod
    def find(cls, settings: Settings) -> "Verifier":
        """The host's. Raises CannotVerify if it has none."""
        keyring = Path(settings.debian_keyring or debian.KEYRING).expanduser().absolute()
        if not (keyring.is_file() and os.access(keyring, os.R_OK)):
            if settings.debian_keyring:
                raise InputError(f"Can't read {keyring}.", "Correct the debian_keyring setting.")
            raise CannotVerify(
                "This machine has no Debian keyring to check the mirror with.",
                "Install debian-archive-keyring, or set FORKYARD_DEBIAN_KEYRING.",
            )
        if program := shutil.which("gpgv") or shutil.which("sqv"):
            return cls(Path(program), keyring)
        raise CannotVerify(
            "This machine has no program to check the mirror's signature.", "Install gpgv or sqv."
        )

    def signed_text(self, document: bytes, url: str, scratch: Path) -> str:
        """The text that a trusted key signed. Raises HostError if none did.

        The text is cut out first and checked as a file of its own, so that what is returned is
        exactly what was checked, whatever else the document holds.
        """
        if match := re.fullmatch(_CLEARSIGNED, document.replace(b"\r\n", b"\n")):
            content = re.sub(rb"(?m)^- |[ \t]+$", b"", match[1])
            (scratch / "text").write_bytes(content)
            (scratch / "signature").write_bytes(match[2] + b"\n")
            (scratch / "keys.gpg").write_bytes(_binary_keys(self.keyring.read_bytes()))
            if self._accepts(scratch):
                return content.decode(errors="replace")
        raise HostError(
            f"{url} has no valid signature from a key in {self.keyring}.",
            "Update that keyring or use another mirror; FORKYARD_BASE_FROM=image needs neither.",
        )

    def _accepts(self, folder: Path) -> bool:
        if self.program.name == "sqv":
            return self._run(folder).returncode == 0
        # Debian signs with several keys, and gpgv's exit status is 2 if any one is unknown to it.
        report = self._run(folder, "--homedir", ".", "--weak-digest", "SHA1", "--status-fd", "1")
        statuses = set(re.findall(rb"(?m)^\[GNUPG:\] (\w+)", report.stdout))
        return b"GOODSIG" in statuses and b"BADSIG" not in statuses

    def _run(self, folder: Path, *options: str) -> subprocess.CompletedProcess[bytes]:
        command = [str(self.program), *options, "--keyring", "./keys.gpg", "signature", "text"]
        return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)


def _binary_keys(keyring: bytes) -> bytes:
    """gpgv can't read the armoured form in which Debian publishes its keys."""
    try:
        return b"".join(map(base64.b64decode, re.findall(_ARMOURED_KEYS, keyring))) or keyring
    except ValueError:
        return keyring

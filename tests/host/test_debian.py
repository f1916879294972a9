import pytest

from forkyard.errors import InputError
from forkyard.host import debian
from forkyard.host.settings import Settings

MIRROR = "https://mirror.example/debian"
SECURITY = "https://mirror.example/security"
DEB822 = f"""\
Types: deb
Enabled: no
URIs: https://disabled.example/debian
Suites: trixie
Components: main

# A comment
types: deb-src deb
URIs: {MIRROR}/
# Another, inside a paragraph
Suites: trixie
 trixie-updates
Components: main contrib
Signed-By: /usr/share/keyrings/debian-archive-keyring.pgp

Types: deb
URIs: {SECURITY}
Suites: trixie-security
Components: main
"""


@pytest.fixture
def apt(tmp_path, monkeypatch):
    """Writes a file under the etc/apt of a host that starts with none."""
    (tmp_path / "config").write_text(f'Dir "{tmp_path}";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "config"))

    def write(name, content, encoding="utf-8"):
        path = (tmp_path / "etc/apt" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding)
        return path

    return write


def found(**settings):
    mirror = debian.find_mirror(Settings(**settings))
    return mirror and [(archive.url, *archive.suites) for archive in mirror.archives]


def test_a_host_without_apt_lends_nothing(apt):
    assert debian.apt_files(debian.find_mirror(Settings()), proxies=True) == {}


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_deb822_sources_of_another_release(apt, encoding, end):
    apt("sources.list.d/debian.sources", DEB822.replace("\n", end), encoding)
    assert found() == [(MIRROR, "bookworm", "bookworm-updates"), (SECURITY, "bookworm-security")]


def test_one_line_sources(apt):
    apt(
        "sources.list",
        f"""deb cdrom:[Debian GNU/Linux 10]/ buster main
        # deb https://disabled.example/debian buster main
        deb-src https://sources.example/debian buster main
        deb [ arch=amd64 ] {MIRROR} buster main # a comment
        deb {SECURITY} buster/updates main""",
    )
    assert found() == [(MIRROR, "bookworm"), (SECURITY, "bookworm-security")]


def test_a_list_of_mirrors(apt):
    listed = apt("mirrors/a.list", f"# Note\nhttp://b.example\tpriority:2\n{MIRROR}\tpriority:1\n")
    apt("sources.list", f"deb mirror+file://{listed} bookworm main")
    assert found() == [(MIRROR, "bookworm")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sources.list", "deb {0} noble main\ndeb {0} noble-updates main"),
        ("sources.list", "deb {0} jammy main\ndeb https://vendor.example/debian stable main"),
        ("sources.list", "deb https://pi.example/raspbian bookworm main"),
        ("sources.list", "deb [signed-by=/etc/vendor.gpg] {0} bookworm main"),
        ("sources.list", "deb http://archive.debian.org/debian buster main"),
        ("sources.list", "deb http://[broken/debian bookworm main\ndeb\n\0"),
        ("sources.list.d/vendor.list", "deb {0} bookworm main"),
        ("sources.list.d/debian.list", "deb {0} bookworm stable"),
        ("sources.list.d/debian.list.save", "deb {0} bookworm main"),
    ],
)
def test_other_repositories_are_not_mistaken_for_it(apt, name, content):
    apt(name, content.format(MIRROR))
    assert found() is None


@pytest.mark.parametrize("origin", ["Debian", "Vendor"])
def test_the_index_that_apt_fetched_decides(apt, origin):
    apt("sources.list.d/company.list", f"deb {MIRROR} bookworm main")
    index = "../../var/lib/apt/lists/mirror.example_debian_dists_bookworm_InRelease"
    apt(index, f"Hash: SHA256\n\nOrigin: {origin}\n")
    assert bool(found()) == (origin == "Debian")


def test_the_setting_wins(apt):
    apt("sources.list", "deb https://other.example/debian bookworm main")
    assert found(debian_mirror=f"{MIRROR}/") == [(MIRROR, "bookworm")]
    assert found(debian_mirror=f"{MIRROR} {SECURITY}")[1] == (SECURITY, "bookworm-security")


def test_a_setting_that_is_no_address(apt):
    with pytest.raises(InputError, match="debian_mirror"):
        found(debian_mirror="mirror.example/debian")


def test_proxies(apt):
    apt(
        "apt.conf.d/10proxy",
        """/* Acquire::https::Proxy "http://a.example"; */
        Acquire::https::Proxy "http://cleared.example";
        Acquire { http { Proxy "http://proxy.example:3142"; // why
                         Proxy::near.example "DIRECT"; }; };
        #clear Acquire::https;""",
    )
    apt("apt.conf.d/20proxy.disabled", 'Acquire::http::Proxy "http://b.example";')
    mirror = debian.find_mirror(Settings(debian_mirror=MIRROR))
    assert mirror.proxy(MIRROR) == "http://proxy.example:3142"
    assert mirror.proxy("http://near.example/debian") == "DIRECT"


def test_logins_are_found_and_never_lent(apt):
    apt("apt.conf", 'Acquire::http::Proxy "http://me:secret/1@proxy.example";')
    apt(
        "auth.conf.d/all.conf",
        "machine vendor.example login me password unrelated\n"
        "machine mirror.example/debian\nlogin me\npassword secret2\n",
    )
    settings = Settings(debian_mirror=f"{MIRROR} https://me:secret3@mirror.example/security")
    mirror = debian.find_mirror(settings)
    assert [archive.login for archive in mirror.archives] == [("me", "secret2"), ("me", "secret3")]
    lent = b"".join(debian.apt_files(mirror, proxies=True).values())
    assert b"secret" not in lent and b"http://proxy.example" in lent
    assert b"proxy.example" not in b"".join(debian.apt_files(mirror, proxies=False).values())


def test_a_login_without_a_scheme_is_not_sent_in_the_clear(apt):
    apt("auth.conf", "machine mirror.example login me password secret")
    mirror = debian.find_mirror(Settings(debian_mirror="http://mirror.example/debian"))
    assert mirror.archives[0].login is None

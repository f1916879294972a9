"""Judgements only: nothing here is looked up or connected to."""

from ipaddress import ip_address, ip_interface

import pytest

from forkyard.errors import InputError
from forkyard.network import addresses
from forkyard.network.addresses import Target
from forkyard.network.policy import ANYTHING_PUBLIC, Policy, rules

OWN = [ip_interface("11.0.0.5/24"), ip_interface("2600:1::5/64")]
PUBLIC = ["11.0.1.1", "2600:2::1", "64:ff9b::11.0.1.1"]
PRIVATE = "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fec0::1 11.0.0.6 2600:1::6"
PRIVATE += " ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::1 ::10.0.0.1 255.255.255.255"
LOCAL = "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 :: ::1 ::ffff:127.0.0.1 169.254.7.7 fe80::1 224.0.0.9"
LOCAL += " 11.0.0.5 ::ffff:11.0.0.5 2600:1::5 64:ff9b::127.0.0.1"


def permits(entries, host, address, port=443):
    return Policy(rules(entries)).permits(Target(host, port), addresses.literal(address), OWN)


@pytest.mark.parametrize("address", [*PUBLIC, *PRIVATE.split(), *LOCAL.split()])
def test_the_more_exact_an_entry_the_nearer_it_may_lead(address):
    assert permits(["*.corp.test"], "a.corp.test", address) == (address in PUBLIC)
    assert permits(["a.corp.test"], "a.corp.test", address) == (address not in LOCAL.split())
    assert permits(["*.corp.test", address], "a.corp.test", address)
    assert not permits([address], "a.corp.test", address)
    host = addresses.canonical(address)
    anything = Policy((ANYTHING_PUBLIC,)).permits(Target(host, 80), ip_address(host), OWN)
    assert anything == (address in PUBLIC)


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("Example.TEST.", "example.test", 22, True),
        ("example.test", "www.example.test", 443, False),
        ("example.test:443", "example.test", 443, True),
        ("example.test:443", "example.test", 80, False),
        ("*.example.test", "a.b.example.test", 443, True),
        ("*.example.test", "example.test", 443, False),
        ("*.example.test", "badexample.test", 443, False),
        ("bücher.test:443", "xn--bcher-kva.test", 443, True),
        ("[2600:2:0::1]:443", "2600:2::1", 443, True),
    ],
)
def test_names_and_ports(entry, host, port, allowed):
    assert permits([entry], host, PUBLIC[0], port) == allowed


@pytest.mark.parametrize(
    "entry",
    [
        *("", "*", "*.", "a*.test", "*.1.2.3.4", "a..test", "a b", "a.test\n", "a.test:0"),
        *("a.test:65536", "a.test:http", "http://a.test", "a.test/x", "me:secret@a.test", 80),
        *("127.1", "0x7f.0.0.1", "2130706433", "0177.0.0.1", "fe80::1%lo", "[a.test]"),
    ],
)
def test_what_is_not_a_host(entry):
    with pytest.raises(InputError, match="not a host") as raised:
        rules([entry])
    assert "secret" not in str(raised.value)


def test_this_machines_addresses_are_found():
    assert ip_interface("127.0.0.1/8") in addresses.own_interfaces()

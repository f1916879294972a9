"""Rust's releases, which come every six weeks."""

from datetime import date

from forkyard.ecosystems.toolchains import Tool, schedule
from forkyard.recipes.recipe import Toolchain

RUST = Tool(
    "rust",
    "/opt/rust",
    # Before 1.36, Cargo can't be told to stay offline. Rust keeps compiling older code.
    schedule((f"1.{minor}" for minor in range(36, 250)), date(2019, 7, 4), 42),
    spelling="rust",
    stride=8,
    without=(
        "gcc_impl_*",
        "binutils_impl_*",
        "sysroot_*",
        "kernel-headers_*",
        "*-devel_*",
        "libsanitizer",
    ),
)

FETCHER = Toolchain("/opt/cargo", near={"rust": "1.96"}, without=(*RUST.without, "rust-std-*"))
"""A recent Cargo fetches for all, since old ones need the whole index and can't resolve by date."""

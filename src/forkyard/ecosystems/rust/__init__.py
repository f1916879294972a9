"""Rust: Cargo and its test harness."""

"""What a part found, and how it is kept."""

import msgspec


class Target(msgspec.Struct):
    text: str
    met: bool


class Row(msgspec.Struct):
    what: str
    ours: float
    peer: str
    theirs: float | None
    """None if the peer is missing."""
    unit: str = "seconds"
    """Or "bytes", or "count"."""
    most: float | None = None
    """The highest ratio that meets the target."""
    target: Target | None = None
    """For a target that is no ratio."""
    interval: tuple[float, float, float] | None = None
    """For paired samples: the low end of the ratio's interval, the ratio, and the high end."""
    chart: str = ""
    """The group of bars that it belongs to, if it is drawn."""

    @property
    def ratio(self):
        if self.interval:
            return self.interval[1]
        return self.ours / self.theirs if self.theirs else None

    def bars(self):
        """The group, label and seconds of each bar."""
        pair = [("forkyard", self.ours), (self.peer.replace("`", ""), self.theirs)]
        return [(self.chart, label, value) for label, value in pair if self.chart and value]


class Part(msgspec.Struct):
    machine: str
    seconds: float
    rows: list[Row]
    notes: list[str]
    samples: dict[str, list[float]]


def save(path, part):
    partial = path.with_suffix(".partial")
    partial.write_bytes(msgspec.json.encode(part))
    partial.rename(path)


def load(path):
    return msgspec.json.decode(path.read_bytes(), type=Part)

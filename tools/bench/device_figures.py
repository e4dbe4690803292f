"""What the benchmark of an accelerator finds, and the targets that it is held to."""

from dataclasses import dataclass, field

PEERS = {"eager": "PyTorch eager", "compiled": "torch.compile"}
SHARE_OF_COPY = 0.8
LAST_ROW_WITH_TARGET = 11

OUT_OF_TIME = "not run: out of time"
REFUSED = "refused"


@dataclass
class Timing:
    """A time, which is given only for right answers, or else why there is none."""

    milliseconds: float | None = None
    problem: str = OUT_OF_TIME
    failed: bool = False
    details: str = ""


@dataclass
class Figures:
    row: int
    name: str
    # A large workload is held to a copy's bandwidth, and any other to its peers.
    large: bool
    read_bytes: int = 0
    written_bytes: int = 0
    ours: Timing = field(default_factory=Timing)
    peers: dict[str, Timing] = field(default_factory=dict)
    # Our speed over the faster peer's, or our bandwidth over the copy's.
    ratio: float | None = None
    met: bool | None = None


@dataclass
class Benchmark:
    workloads: list[Figures] = field(default_factory=list)
    copy: Timing = field(default_factory=Timing)
    copy_bytes: int = 0
    pytorch: str = ""  # Its version.
    peers: list[str] = field(default_factory=lambda: list(PEERS))
    has_targets: bool = True

    def our_timings(self) -> dict[str, Timing]:
        return {"Device copy": self.copy, **{each.name: each.ours for each in self.workloads}}

    def judge(self) -> None:
        for figures in self.workloads:
            ours, copy = figures.ours.milliseconds, self.copy.milliseconds
            theirs = [peer.milliseconds for peer in figures.peers.values() if peer.milliseconds]
            if ours and figures.large and copy:
                moved = figures.read_bytes + figures.written_bytes
                figures.ratio = (moved / ours) / (2 * self.copy_bytes / copy)
                figures.met = figures.ratio >= SHARE_OF_COPY
            elif ours and theirs:
                figures.ratio = min(theirs) / ours
                # To lose to one peer is to miss, but the target is met only against all.
                decided = figures.ratio < 1 or len(theirs) == len(PEERS)
                if decided and figures.row <= LAST_ROW_WITH_TARGET:
                    figures.met = figures.ratio >= 1

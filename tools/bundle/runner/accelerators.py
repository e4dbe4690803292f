"""All that the bundle knows about each kind of accelerator, and how it finds one."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from deadline import Deadline, ending, text_of


@dataclass(frozen=True)
class Kind:
    name: str  # As `stillgraph devices` has it.
    test_device: str  # For STILLGRAPH_TEST_DEVICE.
    torch_device: str
    peers: list[str]
    has_speed_targets: bool
    driver_query: list[str]
    # What its test double calls itself, or else a symbol that only the double's library has.
    double_mark: str
    # For each variable that names a library, where Python packages keep that library.
    packaged_libraries: dict[str, str] = field(default_factory=dict)
    # How the names of the vendor's variables begin, which belong in the report.
    variables: tuple[str, ...] = ()

    @property
    def device(self) -> str:
        """The one that the suites use."""
        return f"{self.name}:0"


KINDS = {
    "cuda": Kind(
        name="cuda",
        test_device="gpu",
        torch_device="cuda",
        peers=["eager", "compiled"],
        has_speed_targets=True,
        double_mark="CUDA test double",
        packaged_libraries={
            "STILLGRAPH_NVRTC": "nvidia/*/lib/libnvrtc.so.*",
            "STILLGRAPH_CUBLAS": "nvidia/*/lib/libcublas.so.*",
            "STILLGRAPH_CUDNN": "nvidia/cudnn/lib/libcudnn_graph.so.9",
        },
        driver_query=[
            "nvidia-smi",
            "--query-gpu=driver_version",
            "--format=csv,noheader",
            "-i",
            "0",
        ],
    ),
    "ascend": Kind(
        name="ascend",
        test_device="npu",
        torch_device="npu",
        peers=["eager"],
        has_speed_targets=False,
        double_mark="stillgraph_ascend_double",
        driver_query=["sed", "-n", "s/^Version=//p", "/usr/local/Ascend/driver/version.info"],
        variables=("ASCEND_", "LD_LIBRARY_PATH"),
    ),
}


@dataclass
class Card:
    available: bool
    description: str  # Its model and libraries, or else what is missing.
    is_double: bool = False
    driver: str = "unknown"


def ask(kind: Kind, cli: Path, environment: dict[str, str], log: Path, deadline: Deadline) -> Card:
    status = deadline.run([cli, "devices", "--json"], environment, log)
    if status != 0:
        how = "out of time" if status is None else ending(status)
        return Card(False, f"`stillgraph devices` failed ({how}): {text_of(log)}")
    # A driver may print warnings of its own around the list.
    text = text_of(log)
    entries, _ = json.JSONDecoder().raw_decode(text, text.rindex("[", 0, text.index('"name"')))
    entry = next(entry for entry in entries if entry["name"] in (kind.name, kind.device))
    description = entry["description"]
    library = Path(entry.get("library", ""))
    symbol = kind.double_mark.encode() + b"\0"
    is_double = description.startswith(kind.double_mark) or (
        library.is_file() and symbol in library.read_bytes()
    )
    return Card(entry["available"], description, is_double)


def find(kind: Kind, cli: Path, environment: dict[str, str], log: Path, deadline: Deadline) -> Card:
    """Adds to `environment` any library that only this Python's packages have. The engine knows of
    an active environment, but not of the packages of the system or the user."""
    card = ask(kind, cli, environment, log, deadline)
    for variable, pattern in kind.packaged_libraries.items():
        if environment.get(variable):
            continue
        for file in (file for folder in sys.path for file in sorted(Path(folder).glob(pattern))):
            # The engine names the variable for as long as it has no library that serves.
            if variable in card.description:
                environment[variable] = str(file.absolute())
                card = ask(kind, cli, environment, log, deadline)
    if card.available and not card.is_double and shutil.which(kind.driver_query[0]):
        answer = log.with_name("driver.log")
        if deadline.within(10).run(kind.driver_query, environment, answer) == 0:
            card.driver = text_of(answer) or card.driver
    return card


def find_first(
    kinds: list[Kind], cli: Path, environment: dict[str, str], log: Path, deadline: Deadline
) -> tuple[Kind | None, Card]:
    """The first kind that is available, or else what each is missing."""
    reasons = []
    for kind in kinds:
        card = find(kind, cli, environment, log, deadline)
        if card.available:
            return kind, card
        reasons.append(f"{kind.device} is unavailable: {card.description}")
    return None, Card(False, ". ".join(reasons))

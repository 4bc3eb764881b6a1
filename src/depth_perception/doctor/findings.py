"""What a check has to say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum


class Level(Enum):
    OK = "ok"
    NOTE = "note"  # It works, with less than it could.
    FAULT = "FAULT"  # It will not work, or will give wrong results.


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    fix: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)  # That put it right


@dataclass
class Section:
    title: str
    table: list[Sequence[str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def has_fault(self) -> bool:
        return any(finding.level is Level.FAULT for finding in self.findings)

    def ok(self, text: str) -> None:
        self.findings.append(Finding(Level.OK, text))

    def note(self, text: str, fix: str = "") -> None:
        self.findings.append(Finding(Level.NOTE, text, fix))

    def fault(self, text: str, fix: str = "", settings: Mapping[str, str] | None = None) -> None:
        self.findings.append(Finding(Level.FAULT, text, fix, settings or {}))

    def lines(self) -> Iterator[str]:
        """None is wrapped, so that commands can be pasted."""
        yield self.title
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        for row in self.table:
            yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
        for finding in self.findings:
            yield f"  {finding.level.value:<5}  {finding.text}"
            if finding.fix:
                yield f"         fix: {finding.fix}"


def size_text(size_bytes: float) -> str:
    if size_bytes >= 2**30:
        return f"{size_bytes / 2**30:.1f} GB"
    return f"{size_bytes / 2**20:.{0 if size_bytes >= 10 * 2**20 else 1}f} MB"

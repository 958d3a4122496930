"""Where each file of a phase lies in the output folder."""

from __future__ import annotations

import re
from dataclasses import dataclass

README = "README.md"
REPORT = "report.html"


@dataclass(frozen=True)
class PhaseFiles:
    stem: str
    is_module: bool

    @staticmethod
    def beside(implementation: str) -> PhaseFiles:
        folder, _, name = implementation.rpartition("/")
        return PhaseFiles(name.removesuffix("_impl.py"), bool(folder))

    @property
    def _folder(self) -> str:
        return "modules/" if self.is_module else ""

    @property
    def implementation(self) -> str:
        return f"{self._folder}{self.stem}_impl.py"

    @property
    def golden(self) -> str:
        return f"{self._folder}{self.stem}_golden.py"

    @property
    def test(self) -> str:
        return f"{self._folder}test_{self.stem}.py"

    def kernel(self, variant: str = "") -> str:
        suffix = re.sub(r"\W+", "_", variant, flags=re.ASCII).strip("_")[:80]
        return f"ascendc/{self._folder}{self.stem}{'.' if suffix else ''}{suffix}.cpp"

    def owns(self, name: str) -> bool:
        if name.startswith(self.kernel().removesuffix("cpp")):
            return True
        return name in (self.implementation, self.test, self.golden if self.is_module else README)

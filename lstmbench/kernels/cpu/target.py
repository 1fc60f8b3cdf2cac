"""The processor to compile for, and the register tile that suits it."""

import os
from typing import NamedTuple, Self

from llvmlite import binding


class Geometry(NamedTuple):
    lanes: int  # floats in a vector register
    rows: int  # the tile keeps rows * vectors sums in registers
    vectors: int
    cache_bytes: int  # the least L2 that a core with these registers is likely to have

    @property
    def panel(self) -> int:
        """Columns in a tile, and so in a panel of a packed matrix."""
        return self.lanes * self.vectors


GEOMETRIES = {
    "avx512": Geometry(16, 6, 4, 1 << 20),
    "avx2": Geometry(8, 6, 2, 1 << 19),
    "neon": Geometry(4, 5, 4, 1 << 20),
}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    tile: str  # a key of GEOMETRIES; any of them runs on any processor, if slowly

    @property
    def geometry(self) -> Geometry:
        return GEOMETRIES[self.tile]

    @property
    def multiplies_pairs(self) -> bool:
        """Whether one instruction adds two bfloat16 products to each lane."""
        return "+avx512bf16" in self.features.split(",")

    @classmethod
    def host(cls) -> Self:
        """This machine, unless Numba's target settings or LSTMBENCH_CPU_TILE say otherwise."""
        triple, cpu = binding.get_process_triple(), os.environ.get("NUMBA_CPU_NAME")
        features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu else _host_features())
        if not triple.startswith("x86_64"):
            suited = "neon"
        else:
            suited = "avx512" if "+avx512f" in features.split(",") else "avx2"
        tile = os.environ.get("LSTMBENCH_CPU_TILE", suited)
        if tile not in GEOMETRIES:
            raise ValueError(f"LSTMBENCH_CPU_TILE must be one of {', '.join(GEOMETRIES)}, got {tile!r}")
        return cls(triple, cpu or binding.get_host_cpu_name(), features, tile)

    def machine(self) -> binding.TargetMachine:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        return binding.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=3, codemodel="jitdefault", jit=True
        )


def _host_features() -> str:
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the processor's name then implies them
        return ""

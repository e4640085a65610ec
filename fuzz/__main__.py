"""Coverage-guided fuzzing of one target: python -m fuzz TARGET FOLDER [libFuzzer's flags].

FOLDER keeps the corpus and any finding. It needs `pip install atheris`.
"""

import pkgutil
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import atheris

UNFUZZED = ("__main__", "notebook", "tables", "testing", "plot")
DEFAULTS = ["-max_total_time=600", "-timeout=10", "-rss_limit_mb=1500", "-max_len=16384"]

with atheris.instrument_imports(include=["slurmpack"]):
    import slurmpack

    # slurmpack loads its modules on demand, which would be too late to instrument them.
    for module in pkgutil.walk_packages(slurmpack.__path__, "slurmpack."):
        if not any(part in module.name for part in UNFUZZED):
            import_module(module.name)
    from fuzz.seeds import SEEDS
    from fuzz.targets import attempt

if len(sys.argv) < 3 or sys.argv[1] not in SEEDS:
    sys.exit(f"{__doc__}\nThe targets are {', '.join(SEEDS)}.")
_, target, folder, *flags = sys.argv
corpus = Path(folder, target)
if not corpus.exists():
    corpus.mkdir(parents=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
arguments = ["fuzz", str(corpus), f"-artifact_prefix={corpus}-", *DEFAULTS, *flags]
atheris.Setup(arguments, partial(attempt, target))
atheris.Fuzz()

"""The studies by name, and the files that each leaves behind."""

from collections.abc import Callable
from pathlib import Path

import torch

from invgen.studies import plots, ring
from invgen.studies.errors import InputError
from invgen.studies.files import write_atomically
from invgen.studies.options import Options
from invgen.studies.report import Report
from invgen.studies.stories import experiments as stories
from invgen.studies.symbolic import experiments as symbolic

Study = Callable[[Options], Report]

_DRAWABLE: dict[str, Study] = {"babi": stories.babi, "rule30": stories.rule30, "turing": stories.turing}
STUDIES: dict[str, Study] = {
    "babi-symbolic": symbolic.babi_symbolic,
    "algorithms": symbolic.graph_algorithms,
    "baselines": symbolic.baselines,
    "ring": ring.signal_over_distance,
    **_DRAWABLE,
}


def run(name: str, options: Options) -> tuple[Report, list[Path]]:
    """Run or resume a study. Returns its report and the files written."""
    if options.draw and name not in _DRAWABLE:
        raise InputError(f"--draw needs a GGT-NN study: {', '.join(_DRAWABLE)}")
    # The tensors are too small to gain from threads, and with one the sums always run in the same order.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        report = STUDIES[name](options)
    finally:
        torch.set_flush_denormal(False)
    settings = {"study": name, "seed": options.seed, "updates": options.updates}
    files = {f"{name}.json": report.as_json(settings).encode(), f"{name}.png": plots.plot_report(report)}
    files |= {f"{label}.png": plots.draw_story(story) for label, story in report.drawings.items()}
    for file, content in files.items():
        write_atomically(options.output / file, content)
    return report, [options.output / file for file in files]

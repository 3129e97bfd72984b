"""CLEAR's speed beside C-EDL's and S-EDL's, each with the forward pass that it needs.

python benchmarks/rival_speed.py CIFAR10
"""

import sys
from functools import partial

from timing import machine, medians

import uncertainty_core as uc
from uncertainty_core.evaluation.edl_variants import conflict_aware_edl, smoothed_edl
from uncertainty_core.evaluation.rivals import Clear, RivalSet, judge
from uncertainty_core.inputs.datasets.read import read_dataset

if __name__ == "__main__":
    model, items = uc.load_model("cifar10", "cpu"), read_dataset(sys.argv[1]).part("test").items
    size, calibration = model.batch_size, model.calibration()
    batches = [[x.read() for x in items[start::16][:size]] for start in range(16)]
    clear = partial(
        judge, model, rival_set=RivalSet({"": Clear(calibration)}, list(calibration.geometries))
    )
    print(machine())
    for name, rival, rounds in (("C-EDL", conflict_aware_edl, 16), ("S-EDL", smoothed_edl, 3)):
        theirs = partial(judge, model, rival_set=RivalSet({name: rival}, []))
        ours, other = medians([clear, theirs], batches[:rounds])
        print(
            f"CLEAR, {1e3 * ours / size:.1f} ms an image, is {other / ours:.1f} x as fast as {name}"
        )

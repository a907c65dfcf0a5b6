"""A plan in Python: three strengths of defocus through the twin, read back in batches.

Run it in a folder that `optibench init` made. With `through="bench"` it captures for real.
"""

from torch.utils.data import DataLoader

import optibench as ob
from optibench.experiments.capture import Plan, run_plan

if __name__ == "__main__":
    lenses = [ob.Lens({(2, 0): microns * 1e-6}, f"defocus {microns} µm") for microns in (0.25, 0.5, 1)]
    plan = Plan(bench="bench.toml", lenses=lenses, scenes="scenes", scene_size=128)
    print(run_plan(plan, "sweep.h5", through="twin", resume=True)["reason"])

    with ob.Run.open("sweep.h5") as run:
        for condition in run.conditions:
            loader = DataLoader(run.dataset(conditions=[condition.name], size=128), batch_size=4)
            errors = [(batch["capture"] - batch["original"]).square().mean((1, 2, 3)) for batch in loader]
            print(f"{condition.name}: mean squared error {sum(map(sum, errors)) / len(loader.dataset):.4f}")

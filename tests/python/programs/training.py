"""STORE OUT [STEP]: trains a tiny model, resuming if it can, and dies after saving STEP.

It writes its final state to OUT. TEST_DEVICE may name a GPU.
"""

import os
import random
import signal
import sys

import perdure
import torch

store, out, *last_step = sys.argv[1:]
device = os.environ.get("TEST_DEVICE", "cpu")
generator = torch if device == "cpu" else torch.cuda
torch.manual_seed(1)
random.seed(1)
model = torch.nn.Sequential(
    torch.nn.Linear(8, 8),
    torch.nn.BatchNorm1d(8),
    torch.nn.Dropout(0.3),
    torch.nn.Linear(8, 8),
).to(device)
model[3].weight = model[0].weight
optimizer = torch.optim.AdamW(model.parameters(), 0.01)
schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [5, 9])
batches = torch.utils.data.TensorDataset(torch.randn(48, 8))


def state():
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
    return {name: part.state_dict() for name, part in parts.items()} | {
        "torch": torch.get_rng_state(),
        "device": generator.get_rng_state(),
        "python": random.getstate(),
    }


with perdure.open(store) as run:
    if (done := run.latest("train")) is not None:
        saved = run.load("train", done)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        schedule.load_state_dict(saved["schedule"])
        torch.set_rng_state(saved["torch"])
        generator.set_rng_state(saved["device"])
        random.setstate(saved["python"])
    print("from", done, flush=True)
    for epoch in range((done or 0) + 1, 13):
        # Its worker is forked while the last save is still being copied and flushed.
        loader = torch.utils.data.DataLoader(batches, 16, shuffle=True, num_workers=1)
        for (loaded,) in loader:
            batch = loaded.to(device)
            optimizer.zero_grad()
            (model(batch) - random.random() * batch).square().mean().backward()
            optimizer.step()
            if last_step == [str(epoch - 1)]:
                os.kill(os.getpid(), signal.SIGKILL)
        schedule.step()
        run.save("train", epoch, state(), overlap=optimizer)
torch.save(state(), out)

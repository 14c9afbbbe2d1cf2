"""Times saving, loading and a model search on real models, beside PyTorch's own ways.

    pip install . torch transformers safetensors
    python bench/training.py [--dir FOLDER] [--rounds N] [stall] [search] [gpu]

The first two download their models from Hugging Face. docs/performance.md has the method.
"""

import argparse
import io
import os
import random
import shutil
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import perdure
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
import transformers
from huggingface_hub import hf_hub_download

MIB = 1 << 20
WARM_UP = 2
VARIANTS = 200
BEST = 10
CAP = 200_000_000  # Bytes a second.
TRAINING_S = 0.1  # Of each variant.


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start
    del result
    return seconds


def flatten(state: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(state, dict):
        for key, value in state.items():
            yield from flatten(value, f"{prefix}{key}/")
    elif isinstance(state, torch.Tensor):
        yield prefix, state


def distinct_tensors(state: Any) -> dict[str, Any]:
    """safetensors takes neither nesting nor tied weights."""
    return dict({tensor.data_ptr(): (name, tensor) for name, tensor in flatten(state)}.values())


def time_round(
    run: perdure.Run, step: int, state: Any, optimizer: Any, folder: Path
) -> dict[str, float]:
    tensors = distinct_tensors(state)
    pending: list[Any] = []
    saves: dict[str, Callable[[], object]] = {
        "Perdure": lambda: run.save("train", 2 * step, state),
        "Perdure, overlapped": lambda: run.save("train", 2 * step + 1, state, overlap=optimizer),
        "torch.save": lambda: torch.save(state, folder / "state.pt"),
        "safetensors": lambda: safetensors.torch.save_file(tensors, folder / "state.safetensors"),
        "async_save": lambda: pending.append(dcp.async_save(state, checkpoint_id=folder / "dcp")),
    }
    seconds = {}
    for name, save in saves.items():
        seconds[name] = timed(save)
        run.wait()
        while pending:
            pending.pop().result()
        os.sync()
    return seconds


def time_loads(store: Path, file: Path, state: Any) -> dict[str, float]:
    seconds = {}
    for cache in ("cold", "warm"):
        for path in [file, *store.rglob("*.pack")] * (cache == "cold"):
            with path.open("rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with perdure.open(store) as run:
            seconds[f"Perdure load, {cache}"] = timed(lambda: run.load("train"))
        seconds[f"torch.load, {cache}"] = timed(lambda: torch.load(file))
    with perdure.open(store) as run:
        loaded = dict(flatten(run.load("train")))
        seconds["Perdure load into, warm"] = timed(lambda: run.load("train", into=state))
    if not all(torch.equal(loaded[name], tensor.cpu()) for name, tensor in flatten(state)):
        raise SystemExit("the state came back changed")
    return seconds


def bare_copy(tensors: list[Any]) -> Callable[[], object]:
    """The limit of a save: a copy into memory that is faulted in, and for a GPU pinned."""
    if tensors[0].is_cpu:
        arrays = [tensor.numpy() for tensor in tensors]
        copies = [array.copy() for array in arrays]
        return lambda: list(map(np.copyto, copies, arrays))
    pairs = [(tensor.cpu().pin_memory(), tensor) for tensor in tensors]

    def download() -> None:
        for copy, tensor in pairs:
            copy.copy_(tensor, non_blocking=True)
        torch.cuda.synchronize()

    return download


def time_model(title: str, model: Any, folder: Path, rounds: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), 1e-5)
    samples: dict[str, list[float]] = defaultdict(list)
    with perdure.open(folder / "store", max_versions=1) as run:
        for step in range(WARM_UP + rounds):
            tokens = torch.randint(50_000, (1, 16), device=model.device)
            optimizer.zero_grad()
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            shutil.rmtree(folder / "peers", ignore_errors=True)
            (folder / "peers").mkdir()
            os.sync()
            for name, seconds in time_round(run, step, state, optimizer, folder / "peers").items():
                if step >= WARM_UP or (step == 0 and name == "Perdure"):
                    samples[name if step else "Perdure, first"].append(seconds)
    tensors = list(distinct_tensors(state).values())
    copy = bare_copy(tensors)
    for _ in range(rounds):
        samples["memcpy"].append(timed(copy))
        for name, seconds in time_loads(folder / "store", folder / "peers/state.pt", state).items():
            samples[name].append(seconds)

    print(f"{title} with Adam's state: {sum(tensor.nbytes for tensor in tensors) / MIB:.0f} MiB")
    medians = {name: statistics.median(values) for name, values in samples.items()}
    for name, median in medians.items():
        ours = f"Perdure load, {name[-4:]}" if "load" in name else "Perdure"
        print(f"  {name:<26}{1000 * median:8.1f} ms {median / medians[ours]:7.2f}x")


def stall(folder: Path, rounds: int) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    time_model("distilgpt2", model, folder, rounds)


def gpu(folder: Path, rounds: int) -> None:
    """GPT-2 medium, untrained, since cluster nodes often can't download."""
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU")
    shape = transformers.GPT2Config(n_embd=1024, n_layer=24, n_head=16)
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(shape)
    time_model(f"{torch.cuda.get_device_name()}: GPT-2 medium", model, folder, rounds)


def variants(
    base: dict[str, Any], tuned: tuple[str, ...], seed: int
) -> Iterator[tuple[Any, float]]:
    """Each has new values in the tuned layers, and a loss that is drawn at random."""
    losses = random.Random(seed)
    for _ in range(VARIANTS):
        begun = time.perf_counter()
        factor = 1 + losses.random() / 100
        state = {
            name: tensor * factor
            if name.startswith(tuned) and tensor.is_floating_point()
            else tensor
            for name, tensor in base.items()
        }
        time.sleep(max(0, begun + TRAINING_S - time.perf_counter()))
        yield state, losses.random()


class CappedFile(io.FileIO):
    def write(self, data: Any) -> int:
        until = time.perf_counter() + memoryview(data).nbytes / CAP
        count = super().write(data)
        while time.perf_counter() < until:  # A sleep would oversleep, and flatter Perdure.
            pass
        return count


def save_each(folder: Path, base: dict[str, Any]) -> tuple[int, float]:
    written, waited = 0, 0.0
    for state, _ in variants(base, ("",), 0):
        with CappedFile(folder / "variant.pt", "w") as file:
            waited += timed(lambda state=state: torch.save(state, file))  # type: ignore[misc]
            written += file.tell()
        (folder / "variant.pt").unlink()
    return written, waited


def bytes_written_by_server(store: Path) -> int:
    """As the kernel counts what goes to disks, so with all that was deleted again."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"BENCH_STORE={store}".encode() in (process / "environ").read_bytes().split(b"\0"):
                return int((process / "io").read_text().split("write_bytes: ")[1].split()[0])
        except OSError:
            continue
    raise SystemExit("the cache's server has gone")


def cache_each(
    store: Path, base: dict[str, Any], tuned: tuple[str, ...], seed: int
) -> tuple[int, float]:
    os.environ["BENCH_STORE"] = str(store)
    options: dict[str, Any] = {"capacity": "2GiB", "persistent_bandwidth": CAP}
    start = time.perf_counter()
    with perdure.ModelCache.open(store, lowest="loss", keep_best=BEST, **options) as cache:
        del os.environ["BENCH_STORE"]
        waited = time.perf_counter() - start
        try:
            losses = []
            for number, (state, loss) in enumerate(variants(base, tuned, seed)):
                start = time.perf_counter()
                cache.put(str(number), state, {"loss": loss})
                waited += time.perf_counter() - start
                losses.append(loss)
            waited += timed(cache.wait)
            written = bytes_written_by_server(store)
        finally:
            cache.stop()
        if [model.metrics["loss"] for model in cache.list()] != sorted(losses)[:BEST]:
            raise SystemExit("the best models aren't the ones in the store")
    return written, waited


def search(folder: Path, rounds: int) -> None:
    base = safetensors.torch.load_file(
        hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    )
    tunings = {
        "the head": ("fc.",),
        "the last block and head": ("layer4.1.", "fc."),
        "every layer": ("",),
    }
    print(
        f"{VARIANTS} variants of resnet18, keeping {BEST}, on a tier capped at {CAP / 1e6:.0f} MB/s"
    )
    each = save_each(folder, base)
    print(f"  {'torch.save of each':<34}{each[0] / MIB:8.0f} MiB {each[1]:14.2f} s")
    for number, (name, tuned) in enumerate(tunings.items()):
        runs = [
            cache_each(folder / f"{number}-{seed}", base, tuned, seed) for seed in range(rounds)
        ]
        written, waited = map(statistics.median, zip(*runs, strict=True))
        print(
            f"  {'tuning ' + name:<34}{written / MIB:8.0f} MiB {each[0] / written:6.1f}x "
            f"{waited:6.2f} s {each[1] / waited:6.1f}x"
        )


def main() -> None:
    cases = {"stall": stall, "search": search, "gpu": gpu}
    parser = argparse.ArgumentParser(description="Times Perdure on real models.")
    parser.add_argument("cases", nargs="*", help="stall, search or gpu; by default the first two")
    parser.add_argument("--dir", default=".", help="a folder on the disk to measure")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or set(arguments.cases) - set(cases):
        parser.error("the cases are stall, search and gpu, and --rounds is at least 1")
    warnings.filterwarnings("ignore", "torch.distributed is disabled")
    for name in arguments.cases or ["stall", "search"]:
        with tempfile.TemporaryDirectory(prefix="perdure-bench-", dir=arguments.dir) as folder:
            cases[name](Path(folder).absolute(), arguments.rounds)


if __name__ == "__main__":
    main()

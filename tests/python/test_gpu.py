"""Arrays of PyTorch, CuPy and JAX on a real GPU. Without one, all of this is skipped."""

import signal
import sys

import numpy as np
import perdure
import pytest
from states import assert_same, damage

torch = pytest.importorskip("torch")
dcp = pytest.importorskip("torch.distributed.checkpoint")
perdure_dcp = pytest.importorskip("perdure.dcp")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
    pytest.mark.filterwarnings("ignore:torch.distributed is disabled"),
]

CELLS = 3_000_001  # Several chunks, and part of one.


@pytest.fixture(name="run")
def run_fixture(place, capfd):
    with perdure.open(place.store) as run:
        yield run
    assert "perdure" not in capfd.readouterr().err


def hold_up_the_current_stream():
    torch.cuda._sleep(200_000_000)


def many_kinds():
    grid = torch.randn(2, 3, 4, 5, device="cuda")
    types = ["bool", "uint8", "int64", "float16", "bfloat16", "complex64", "float8_e4m3fn"]
    return {
        "types": [(9 * grid.abs()).to(getattr(torch, name)) for name in types],
        "shapes": [grid.sum(), grid[:0].clone(), grid.flatten()[7:].clone()[3:]],
        "strides": [(grid + 1).mT, (grid + 2)[:, ::2, 1], (1j * grid).conj()],
        "channels": grid.contiguous(memory_format=torch.channels_last),
        "learnt": torch.nn.Parameter(torch.randn(CELLS, device="cuda")),
        "host": [torch.randn(CELLS), torch.randn(CELLS).pin_memory()],
    }


def test_tensors_come_back_on_the_host_or_in_place(run):
    state, other = many_kinds(), many_kinds()
    run.save("train", 1, state)
    loaded = run.load("train")
    assert_same(loaded, state)
    assert loaded["learnt"].is_cpu
    address = other["learnt"].data_ptr()
    run.load("train", into=other)
    assert_same(other, state)
    assert other["learnt"].data_ptr() == address


@pytest.mark.parametrize("way", ["save", "start"])
@pytest.mark.parametrize("stream", ["default_stream", "Stream"])
def test_a_copy_comes_after_the_current_streams_work(run, way, stream):
    with torch.cuda.stream(getattr(torch.cuda, stream)()):
        state = [torch.zeros(CELLS, device="cuda"), torch.zeros(2, 3, device="cuda").T]
        for version in range(1, 5):  # Pinning a new slot may wait for the GPU by itself.
            hold_up_the_current_stream()
            state[0].fill_(version)
            if version == 4:
                state[1].fill_(version)
            getattr(run, way)("train", version, state if version == 4 else state[:1])
            run.fence()
            state[0].zero_()
            run.wait()
            assert all((tensor == version).all() for tensor in run.load("train"))


def test_a_load_comes_after_the_work_that_is_queued(run):
    weights = torch.ones(CELLS, device="cuda")
    run.save("train", 1, weights)
    with torch.cuda.stream(torch.cuda.Stream()):
        hold_up_the_current_stream()
        weights.zero_()
    run.load("train", into=weights)
    torch.cuda.synchronize()
    assert weights.all()


def test_a_state_may_grow_and_outgrow_staging(place):
    with perdure.open(place.store, staging_size="64MiB") as run:
        for version, cells in enumerate([1, CELLS, CELLS, 2 * CELLS, 10 * CELLS, CELLS]):
            weights = torch.randn(cells, device="cuda")
            run.save("train", version, weights)
            assert_same(run.load("train"), weights)


def test_a_damaged_version_leaves_the_gpus_tensors_alone(place):
    with perdure.open(place.store, mode="thread") as run:
        run.save("train", 1, torch.randn(CELLS, device="cuda"))
    damage(*place.packs())
    weights = torch.ones(CELLS, device="cuda")
    with perdure.open(place.store, staging_dir=place.memory / "other") as run:
        with pytest.raises(perdure.Damaged):
            run.load("train", into=weights)
        assert (weights == 1).all()


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_a_killed_training_run_resumes_bit_for_bit(place, allocator):
    on_gpu = {
        "TEST_DEVICE": "cuda",
        "PYTORCH_CUDA_ALLOC_CONF": allocator,
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    }
    undisturbed = place.start(*place.program("training.py", "calm", "calm.pt"), **on_gpu)
    killed = place.program("training.py", place.store, "out.pt", 7)
    place.run(*killed, expect=-signal.SIGKILL, **on_gpu)
    resumed = place.run(*killed[:-1], **on_gpu)
    assert (resumed.stdout, resumed.stderr) == ("from 7\n", "")
    place.finish(undisturbed)
    assert_same(*(torch.load(name, weights_only=False) for name in ("out.pt", "calm.pt")))
    assert perdure.diff("calm", place.store).verdict == "same"


@pytest.mark.parametrize("kind", ["foreach", "fused"])
def test_an_overlapped_save_has_the_values_of_its_call(run, kind):
    weight = torch.nn.Parameter(torch.randn(10 * CELLS, device="cuda"))
    weight.grad = torch.ones_like(weight)
    running = torch.zeros(CELLS, device="cuda")
    optimizer = torch.optim.Adam([weight], 1, **{kind: True})
    optimizer.step()
    for version in range(4):
        state = [weight.detach(), running, *optimizer.state[weight].values()]
        before = [tensor.clone() for tensor in state]
        run.save("train", version, state, overlap=optimizer)
        running += 1
        optimizer.step()
        assert_same(run.load("train"), before)


def test_dcp_saves_and_loads_sharded_tensors_under_nccl(place):
    distributed = pytest.importorskip("torch.distributed.tensor")
    rendezvous = f"file://{place.disk}/rendezvous"
    torch.distributed.init_process_group("nccl", rendezvous, rank=0, world_size=1)
    try:
        mesh = distributed.init_device_mesh("cuda", (1,))
        saved, loaded = (
            {"w": distributed.randn(1000, 999, device_mesh=mesh, placements=[distributed.Shard(0)])}
            for _ in range(2)
        )
        with perdure.open(place.store, group=torch.distributed.group.WORLD) as run:
            dcp.save(saved, storage_writer=perdure_dcp.StorageWriter(run, "train", 1))
            dcp.load(loaded, storage_reader=perdure_dcp.StorageReader(run, "train"))
        assert_same(loaded["w"].to_local(), saved["w"].to_local())
    finally:
        torch.distributed.destroy_process_group()


def test_the_model_cache_takes_and_fills_tensors(place):
    state, other = many_kinds(), many_kinds()
    with perdure.ModelCache.open(place.store) as cache:
        cache.put("one", state)
        cache.get("one", into=other)
    assert_same(other, state)


def test_a_tables_dense_weights_reopen_on_the_gpu(place):
    models = [torch.nn.Linear(100, 100, device="cuda") for _ in range(2)]
    for model in models:
        with perdure.TableGroup.open("emb", {"a": (1, 1)}) as group:
            if not group.protect("model", model):
                hold_up_the_current_stream()
                model.bias.detach().fill_(7)
                group.commit()
    assert_same(*(model.state_dict() for model in models))


@pytest.mark.parametrize("allocate", ["malloc", "malloc_managed", "malloc_async"])
def test_cupys_arrays_come_back_as_numpys_or_in_place(run, allocate):
    cupy = pytest.importorskip("cupy")
    stream = cupy.cuda.Stream(non_blocking=True)
    allocator = getattr(cupy.cuda, allocate, cupy.get_default_memory_pool().malloc)
    with stream, cupy.cuda.using_allocator(allocator):
        grid, other = cupy.zeros(CELLS), cupy.zeros(CELLS)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            hold_up_the_current_stream()
        grid += cupy.arange(CELLS)
        run.save("heat", 1, grid)
        assert_same(run.load("heat"), np.arange(CELLS, dtype=float))
        run.load("heat", into=other)
        assert (other == grid).all()
        with pytest.raises(perdure.WrongType, match="strided"):
            run.save("heat", 2, grid[::2])


JAX_JOB = """
import jax, numpy as np, perdure
# Its work is queued by threads of JAX's own, some time after the call has returned.
step = jax.jit(lambda x: jax.lax.while_loop(lambda y: y[0] < x[0] + 5000, lambda y: y + 1, x))
grid = jax.numpy.zeros(3_000_001, "int32")
with perdure.open("store") as run:
    for version in range(1, 4):
        grid = step(grid)
        run.save("train", version, {"grid": grid})
        print(np.unique(run.load("train")["grid"]), grid.device.platform)
"""


def test_jaxs_arrays_are_saved_once_they_are_computed(place):
    pytest.importorskip("jax")
    job = place.run(sys.executable, "-c", JAX_JOB, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    assert job.stdout.splitlines() == ["[5000] gpu", "[10000] gpu", "[15000] gpu"]

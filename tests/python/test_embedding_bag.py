"""perdure.nn beside torch.nn, and the DLRM example."""

import re
import sys
from pathlib import Path

import perdure
import pytest

torch = pytest.importorskip("torch")
perdure_nn = pytest.importorskip("perdure.nn")

DLRM = Path(__file__).parents[2] / "examples" / "dlrm.py"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))]


def calls(device, weighted, last_offset):
    """The arguments of one batch, which uses the module twice."""
    ids = torch.randint(30, (17,), device=device)
    offsets = torch.tensor([0, 4, 4, 5, 16] + [17] * last_offset, device=device)
    square = torch.randint(30, (5, 3), dtype=torch.int32, device=device)
    for arguments in ((ids, offsets), (square, None)):
        weights = torch.rand(arguments[0].shape, device=device) if weighted else None
        yield *arguments, weights.requires_grad_() if weighted == "learned" else weights


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("options", "weighted"),
    [
        ({}, None),
        ({"mode": "sum"}, None),
        ({"mode": "sum", "include_last_offset": True}, "fixed"),
        ({"mode": "sum", "padding_idx": 3}, "learned"),
        ({"mode": "mean", "padding_idx": -2}, None),
        ({"mode": "max"}, None),
    ],
)
def test_results_and_steps_match_torchs(options, weighted, device):
    torch.manual_seed(0)
    theirs = torch.nn.EmbeddingBag(30, 20, **options).to(device)
    optimizer = torch.optim.SGD(theirs.parameters(), lr=0.05)
    with perdure.Table.open("memory:", 30, 20, initial=theirs.weight) as table:
        ours = perdure_nn.EmbeddingBag(table, perdure.SGD(lr=0.05), **options).to(device)
        for batch in range(1, 6):
            optimizer.zero_grad()
            for arguments in calls(device, weighted, options.get("include_last_offset", False)):
                ours.prepare(batch, *arguments)
                results = []
                for module in (ours, theirs):
                    pooled = module(*arguments)
                    pooled.sin().sum().backward()
                    results.append([pooled, arguments[2].grad if weighted == "learned" else None])
                    if weighted == "learned":
                        arguments[2].grad = None
                torch.testing.assert_close(*results)
            optimizer.step()
            table.commit()
        torch.testing.assert_close(torch.from_numpy(table.lookup(range(30))), theirs.weight.cpu())


def test_rowwise_adagrad_follows_its_formula():
    weights, sums = torch.randn(10, 20), torch.zeros(10, 1)
    with perdure.Table.open("memory:", 10, 20, initial=weights) as table:
        bag = perdure_nn.EmbeddingBag(table, perdure.RowwiseAdagrad(lr=0.1, eps=0.01))
        for _ in range(4):
            ids = torch.randint(10, (4, 2))
            bag(ids).square().sum().backward()
            table.commit()
            gradient = torch.func.grad(lambda all, ids=ids: all[ids].mean(1).square().sum())(
                weights
            )
            sums += gradient.square().mean(1, keepdim=True)
            weights -= 0.1 * gradient / (sums.sqrt() + 0.01)
        torch.testing.assert_close(torch.from_numpy(table.lookup(range(10))), weights)


def test_a_frozen_bag_takes_no_gradient_and_bad_input_is_explained():
    with perdure.Table.open("memory:", 10, 2) as table:
        bag = perdure_nn.EmbeddingBag(table, None)
        frozen = perdure_nn.EmbeddingBag(table, perdure.SGD(1), mode="max").requires_grad_(False)
        assert not any(one(torch.tensor([[1]])).requires_grad for one in (bag, frozen))
        for arguments, says in [
            ((torch.tensor([[10]]),), "id 10"),
            ((torch.tensor([1]),), "with none"),
            ((torch.tensor([1]), torch.tensor([0, 2])), "bag 1 starts at 2"),
            ((torch.tensor([[1]]), None, torch.ones(1, 1)), 'mode="sum"'),
        ]:
            with pytest.raises(perdure.InvalidArgument, match=says):
                bag(*arguments)


def test_a_generator_goes_on_where_it_was(place):
    draws = []
    for _ in range(2):
        with perdure.TableGroup.open("emb", {"a": (1, 1)}) as group:
            if not group.protect("random", torch.default_generator):
                group.commit()
            draws.append(torch.rand(3))
    assert torch.equal(*draws)


def test_the_dlrm_learns_and_ends_the_same_when_it_is_killed(place):
    with place.start(sys.executable, DLRM, "killed", "--batches", 200) as job:
        assert "batch 100" in [job.stdout.readline() for _ in range(3)][-1]
        job.kill()
    resumed = place.run(sys.executable, DLRM, "killed", "--batches", 200).stdout
    whole = place.run(sys.executable, DLRM, "whole", "--batches", 200).stdout
    assert int(re.match(r"starting after batch (\d+)", resumed)[1]) >= 92
    assert resumed.split()[-1] == whole.split()[-1]
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", whole)]
    assert losses[-1] < 0.52 < 0.56 < losses[0]

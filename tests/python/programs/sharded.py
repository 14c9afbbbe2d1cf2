"""Saves or loads a model and its optimizer, sharded over all ranks, through perdure.dcp."""

import perdure
import perdure.dcp
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard, distribute_tensor


def trained(mesh, seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Linear(7, 1))
    if mesh is not None:
        fully_shard(model, mesh=mesh)
    optimizer = torch.optim.Adam(model.parameters(), 0.01 * seed)
    model(torch.ones(4, 5)).sum().backward()
    optimizer.step()
    return model, optimizer


def whole(value):
    if isinstance(value, dict):
        return {key: whole(item) for key, item in value.items()}
    return value.full_tensor() if hasattr(value, "full_tensor") else value


def main(store, action):
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    table = torch.arange(35.0).reshape(5, 7).bfloat16()
    with perdure.open(store, group=dist.group.WORLD) as run:
        model, optimizer = trained(mesh, 1 if action == "save" else 2)
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
        if action == "save":
            state |= {"table": distribute_tensor(table, mesh, [Shard(0)]), "step": 7}
            dcp.save(state, storage_writer=perdure.dcp.StorageWriter(run, "sharded", 7))
            expected = whole(state)
            if run.rank == 0:
                torch.save(expected, f"{store}.pt")
            return
        state |= {"table": distribute_tensor(torch.zeros(5, 7), mesh, [Shard(1)]), "step": 0}
        reader = perdure.dcp.StorageReader(run, "sharded")
        dcp.load(state, storage_reader=reader)
        assert reader.version == 7
        set_state_dict(
            model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
        )
        state |= dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
        found, expected = whole(state), torch.load(f"{store}.pt")
        groups = [each["optimizer"].pop("param_groups") for each in (found, expected)]
        assert groups[0] == groups[1]
        torch.testing.assert_close(found, expected | {"table": table.float()}, rtol=0, atol=0)

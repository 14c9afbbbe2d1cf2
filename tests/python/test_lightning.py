import json
import os
from pathlib import Path

import perdure
import pytest
from states import assert_same

torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")
CheckpointIO = pytest.importorskip("perdure.lightning").CheckpointIO
environments = pytest.importorskip("lightning.pytorch.plugins.environments")
pytestmark = pytest.mark.filterwarnings("ignore")


class Module(lightning.LightningModule):
    def __init__(self, width=4):
        super().__init__()
        self.save_hyperparameters()
        torch.manual_seed(1)
        self.layer = torch.nn.Linear(width, width)

    def training_step(self, batch):
        return (self.layer(batch) - batch).square().mean()

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters())
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 2)]


def fit(folder, epochs, **options):
    trainer = lightning.Trainer(
        max_epochs=epochs,
        # Left to find its cluster, Lightning would start MPI in this process.
        plugins=[CheckpointIO(f"{folder}/store"), environments.LightningEnvironment()],
        callbacks=[lightning.pytorch.callbacks.ModelCheckpoint(folder, save_last=True)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module = Module()
    trainer.fit(module, torch.utils.data.DataLoader(torch.eye(4), 2), **options)
    return module.state_dict(), trainer.optimizers[0].state_dict()


def test_a_fit_resumes_bit_for_bit_and_leaves_only_what_lightning_keeps(place):
    fit("broken", 3)
    assert_same(fit("broken", 8, ckpt_path="last"), fit("whole", 8))
    files = sorted(Path("broken").glob("*.ckpt"))
    assert [file.name for file in files] == ["epoch=7-step=16.ckpt", "last.ckpt"]
    named = [version for file in files for version in json.loads(file.read_text())["versions"]]
    assert [one.version for one in perdure.ls("broken/store")] == sorted(named)


def test_what_is_removed_or_replaced_stays_until_its_successor_is_durable(place):
    io = CheckpointIO(place.store, persistent_bandwidth="8MB/s")
    for step, name in enumerate(["old", "last", "last"]):
        io.save_checkpoint({"step": step, "w": torch.randn(1 << 19 if step == 2 else 1)}, name)
    io.remove_checkpoint("old")
    assert io.load_checkpoint("old")["step"] == 0
    pointer = json.loads(Path("last").read_text())
    newest = pointer["versions"][0]
    io.teardown()
    assert not Path("old").exists()
    assert [one.version for one in perdure.ls(place.store)] == [newest]

    # As if a node had been lost during a fourth save.
    Path("last").write_text(json.dumps(pointer | {"versions": [newest + 1, newest]}))
    with pytest.warns(UserWarning, match="never completed"):
        assert io.load_checkpoint("last")["step"] == 2
    io.save_checkpoint({"step": 3}, "other")
    with pytest.warns(UserWarning, match="never completed"):
        assert io.load_checkpoint("last")["step"] == 2
    torch.save({"step": 9}, "plain")
    assert io.load_checkpoint("plain") == {"step": 9}
    io.teardown()


def test_a_pointer_s_new_name_is_synced(place, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    io = CheckpointIO(place.store)
    io.save_checkpoint({"step": 0}, "last")
    io.teardown()
    assert synced[-1] == Path().stat().st_ino


def test_every_checkpoint_is_flushed_whatever_the_interval(place):
    io = CheckpointIO(place.store, persistent_interval="1h")
    for step in range(4):
        io.save_checkpoint({"step": step}, f"step-{step}")
    io.teardown()
    assert [io.load_checkpoint(f"step-{step}")["step"] for step in range(4)] == [0, 1, 2, 3]
    io.teardown()


def test_what_a_failed_save_was_to_replace_stays_for_good(place):
    io = CheckpointIO(place.store)
    io.save_checkpoint({"step": 0}, "old")
    io.teardown()
    io.load_checkpoint("old")
    series = Path(place.store, "lightning.series")
    series.rename("aside")
    series.symlink_to("/dev/null/nowhere")
    io.save_checkpoint({"step": 1}, "new")
    io.remove_checkpoint("old")
    with pytest.raises(perdure.Error):
        io.teardown()
    series.unlink()
    Path("aside").rename(series)
    io.teardown()
    assert io.load_checkpoint("old") == {"step": 0}
    io.teardown()


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        ('1, "name": "lightning", "vers', perdure.Damaged),
        ('1, "name": "lightning", "versions": []}', perdure.Damaged),
        ('1, "name": "lightning", "versions": [null]}', perdure.Damaged),
        ('1, "versions": [1]}', perdure.Damaged),
        ("2}", perdure.Unsupported),
    ],
)
def test_a_pointer_that_cannot_be_read_says_so_and_can_be_replaced(place, rest, kind):
    Path("last").write_text('{"perdure": ' + rest)
    io = CheckpointIO(place.store)
    with pytest.raises(kind, match="last"):
        io.load_checkpoint("last")
    io.save_checkpoint({"step": 1}, "last")
    assert io.load_checkpoint("last") == {"step": 1}
    io.teardown()

"""`perdure diff` on files of arrays, and on their fingerprints."""

import json
import os
import struct

import h5py
import numpy as np
import pytest
from cli_support import flip_byte, site_fixture  # noqa: F401
from diff_support import changed, diff, diff_text, field, regions_in


def save_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file.create_dataset("array", data=array.astype(">f8"), chunks=(7, 9), compression="gzip")


def save_safetensors(path, array):
    entry = {"dtype": "F64", "shape": array.shape, "data_offsets": [0, array.nbytes]}
    header = json.dumps({"array": entry}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + array.tobytes())


SAVERS = {
    "b.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "b.npz": lambda path, array: np.savez_compressed(path, array=array),
    "b.h5": save_hdf5,
    "b.safetensors": save_safetensors,
}


def save_pair(site, a, b):
    np.save(site.disk / "a.npy", a)
    np.save(site.disk / "b.npy", b)
    return "a.npy", "b.npy"


def fingerprinted(site, a, b, atol):
    for name in save_pair(site, a, b):
        site.perdure("fingerprint", name, "--atol", atol, "-o", f"{name[0]}.prints")
    return "a.prints", "b.prints"


@pytest.mark.parametrize("name", SAVERS)
def test_any_two_formats_compare_by_value(site, name):
    a = field(30, 40)
    b = changed(changed(a, (17, 3), 0.5), (29, 39), 1e-9)
    np.save(site.disk / "a.npy", a)
    SAVERS[name](site.disk / name, b)
    (region,) = diff(site, "different", "a.npy", name, "--atol", 1e-6)["regions"]
    assert (region["differing"], region["max_abs"]) == (1, abs(a - b).max())
    assert region["max_rel"] == pytest.approx(0.5 / b[17, 3])
    (sample,) = region["samples"]
    assert (sample["index"], float(sample["a"]), float(sample["b"])) == (
        [17, 3],
        a[17, 3],
        b[17, 3],
    )
    assert diff(site, "same", "a.npy", name, "--atol", 0.6)["first_version"] is None


def test_the_text_names_the_place_and_both_values(site):
    np.savez(site.disk / "a.npz", t=[[1.0, 2.0], [3.0, 4.0]], n=[1], only=[1])
    np.savez(site.disk / "b.npz", t=[[1.0, 2.0], [3.5, 4.0]], n=[1])
    text = diff_text(site, "different", "a.npz", "b.npz", "--atol", 1e-6)
    rows = [line.split() for line in text.splitlines()]
    assert text.startswith("different: the arrays differ beyond atol 1e-6\n")
    assert ["t", "float64[2,", "2]", "different", "1", "of", "4", "0.5", "0.143"] in rows
    assert ["t[1,", "0]", "3", "3.5"] in rows
    assert "\nonly " in text
    assert "1 identical region" in text
    diff(site, "same", "a.npz", "b.npz", "--region", "n", "--region", "?", "--atol", 0.5)


def test_a_raw_file_needs_its_type_and_byte_order(site):
    a = field(100)
    np.save(site.disk / "a.npy", a)
    a.astype(">f8").tofile(site.disk / "big")
    a.astype("<f4").tofile(site.disk / "single")
    assert "--dtype" in site.perdure("diff", "a.npy", "big", expect=2).stderr
    diff(site, "same", "a.npy", "big", "--dtype", "float64be")
    diff(site, "different", "a.npy", "big", "--dtype", "float64")
    diff(site, "different", "a.npy", "single", "--dtype", "f32")
    diff(site, "same", "a.npy", "single", "--dtype", "f32", "--rtol", 1e-7)


def test_tolerances_do_not_apply_to_integers(site):
    pair = save_pair(site, [2**62], [2**62 + 1])
    assert diff(site, "different", *pair, "--atol", 10, "--rtol", 1)["regions"][0]["max_abs"] == 1


def test_an_unmatched_nan_is_an_infinite_difference_in_valid_json(site):
    pair = save_pair(site, [np.nan, 1, np.inf, -0.0], [np.nan, np.nan, np.inf, 0.0])
    (region,) = diff(site, "different", *pair, "--atol", 1e300)["regions"]
    assert (region["differing"], region["max_abs"]) == (1, "Infinity")


def test_another_shape_is_different_and_has_no_figures(site):
    pair = save_pair(site, np.zeros((2, 3)), np.zeros((3, 2)))
    (region,) = diff(site, "different", *pair)["regions"]
    assert (region["differing"], region["max_abs"], region["measured"]) == (None, None, False)
    assert "[3, 2]" in region["reason"]


def test_fingerprints_spare_the_data_and_claim_no_figures(site):
    a = field(1 << 18)
    pair = fingerprinted(site, a, a + 2e-8 * (field(1 << 18) - 0.5), 1e-6)
    quick = diff(site, "same", *pair, "--atol", 1e-6, "--quick")
    assert 2 * a.nbytes / 16 <= quick["bytes_read"] < 2 * a.nbytes * 0.08
    (region,) = quick["regions"]
    assert (region["differing"], region["max_abs"], region["measured"]) == (0, None, False)
    assert 1e-8 <= region["max_abs_at_most"] <= 1e-6
    assert diff(site, "same", pair[0], pair[0], "--quick")["bytes_read"] < 2 * a.nbytes / 1000

    full = diff(site, "same", *pair, "--atol", 1e-6)
    assert full["bytes_read"] >= 2 * a.nbytes == full["bytes_compared"]
    assert full["regions"][0]["max_abs"] == pytest.approx(1e-8, rel=0.01)


def test_fingerprints_find_their_data_after_a_move_and_are_undecided_without_it(site):
    a = np.zeros(100)
    fingerprinted(site, a, changed(a, 7, 1e-12), 1e-6)
    moved = site.disk / "moved"
    moved.mkdir()
    for path in site.disk.glob("?.*"):
        path.rename(moved / path.name)
    pair = ("moved/a.prints", "moved/b.prints")
    diff(site, "same", *pair, "--atol", 1e-10)

    (moved / "b.npy").unlink()
    assert site.perdure("diff", *pair, "--atol", 1e-6).stderr == ""
    assert diff(site, "undecided", *pair, "--atol", 1e-10)["regions"][0]["differing"] is None
    assert "Put the data back" in diff_text(site, "undecided", *pair, "--atol", 1e-10)

    (moved / "b.npy").write_text("something else")
    assert "fingerprints in moved/b.prints alone" in site.perdure("diff", *pair, "--atol", 1).stderr


def test_the_fingerprints_of_a_raw_file_remember_its_type(site):
    a = field(100)
    a.astype(">f8").tofile(site.disk / "raw")
    np.save(site.disk / "b.npy", changed(a, 5, 1))
    site.perdure("fingerprint", "raw", "--dtype", "f64be", "--atol", 1e-6, "-o", "a.prints")
    assert regions_in(diff(site, "different", "a.prints", "b.npy"))["array"]["differing"] == 1


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["a.npy"], "B is required"),
        (["a.npy", ""], "is empty"),
        (["a.npy", "absent.npy"], "absent.npy: no such file"),
        (["a.npy", "."], "is not a Perdure store"),
        (["a.npy", "pipe"], "neither a file nor a folder"),
        (["a.npy", "cut.npy"], "cut.npy"),
        (["a.npy", "b.npy", "--atol=-1"], "isn't negative"),
        (["a.npy", "b.npy", "--atol", "nan"], "finite number"),
        (["a.npy", "b.npy", "--rtol", "1e999"], "--rtol takes"),
        (["a.npy", "b.npy", "--rtol", "0,1"], "--rtol takes"),
        (["a.npy", "b.npy", "--dtype", "real"], "is not a type"),
        (["a.npy", "b.npy", "--threads", "0"], "from 1"),
        (["a.npy", "b.npy", "heat@3"], "has no series or versions"),
        (["a.npy", "b.npy", "--region", "typo*"], "typo*"),
        (["a.npy", "b.npy", "--id", "typo"], "typo"),
        (["a.npy", "b.npy", "--html", "absent/page.html"], "no such file"),
        (["a.npy", "b.npy", "--html", "b.npy"], "is not a web page"),
        (["a.npy", "b.npy", "--html", "pipe"], "is not a web page"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(site, words, says):
    save_pair(site, field(50), field(50))
    (site.disk / "cut.npy").write_bytes((site.disk / "a.npy").read_bytes()[:-8])
    os.mkfifo(site.disk / "pipe")
    done = site.perdure("diff", *words, expect=2)
    assert says.lower() in done.stderr.lower()
    assert done.stdout == ""
    assert (site.disk / "b.npy").read_bytes() == (site.disk / "a.npy").read_bytes()


def test_damaged_fingerprints_give_no_verdict(site):
    pair = fingerprinted(site, field(5000), field(5000) + 1e-8, 1e-6)
    (site.disk / "b.npy").unlink()
    flip_byte(site.disk / "b.prints", 1000)
    assert "b.prints" in site.perdure("diff", *pair, "--atol", 1e-6, expect=2).stderr

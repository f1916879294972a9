"""With stand-ins for the driver's files: these tests need no GPU, and prove nothing about CUDA."""

import pytest

import forkyard
from forkyard.host import nvidia


@pytest.fixture
def driver(tmp_path, monkeypatch):
    devices, libraries, old = (tmp_path / name for name in ("dev", "lib", "lib32"))
    for folder in (devices, libraries, old):
        folder.mkdir()
    for name in ("nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "nvidia-modeset"):
        (devices / name).symlink_to("/dev/zero")
    for name in ("libcuda.so.550.1", "libnvidia-ml.so.1", "libcudart.so.12", "libc.so.6"):
        (libraries / name).write_bytes(b"\x7fELF\x02")
    (libraries / "libcuda.so.1").symlink_to("libcuda.so.550.1")
    (old / "libcuda.so.1").write_bytes(b"\x7fELF\x01")
    monkeypatch.setattr(nvidia, "DEVICES", devices)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{old}:{libraries}")
    return devices


@pytest.mark.parametrize(("gpus", "cards"), [("all", "01"), ("1", "1"), ([0], "0"), ("1, 0", "01")])
def test_the_chosen_devices_and_the_drivers_libraries_are_lent(store, driver, gpus, cards):
    with forkyard.Sandbox(gpus=gpus) as parent, parent.fork() as box:
        assert set(box.run("ls /dev | grep nvidia").stdout.split()) == {
            *(f"nvidia{card}" for card in cards),
            *("nvidiactl", "nvidia-uvm"),
        }
        assert box.run("head -c 1 /dev/nvidiactl && echo >/dev/nvidiactl").stdout == "\0"
        libraries = box.run("ls $LD_LIBRARY_PATH").stdout.split()
        assert libraries == ["libcuda.so.1", "libcuda.so.550.1", "libnvidia-ml.so.1"]
        assert box.diff() == []


@pytest.mark.parametrize("gpus", ["2", "some", "", "-1", [], True, "0,all"])
def test_a_bad_selection_is_refused(store, driver, gpus):
    with pytest.raises(forkyard.InputError, match="GPU"):
        forkyard.Sandbox(gpus=gpus)


def test_a_machine_without_a_gpu_says_so(store, tmp_path, monkeypatch):
    monkeypatch.setattr(nvidia, "DEVICES", tmp_path)
    with pytest.raises(forkyard.HostError, match="no NVIDIA GPU"):
        forkyard.Sandbox(gpus="all")

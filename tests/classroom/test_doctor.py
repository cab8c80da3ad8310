import json

from nqkit.classroom import doctor


def test_this_set_up_is_healthy(cli):
    parts = [line.split()[:2] for line in cli("doctor").splitlines()]
    names = ["versions", "device", "kernel", "widgets", "notebooks", "data"]
    assert parts == [["ok", name] for name in names]


def test_each_fault_comes_with_its_cure(cli, monkeypatch, tmp_path):
    kernel = tmp_path / "kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": [str(tmp_path / "python")], "display_name": "Other"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("NQKIT_DEVICE", "cuda:99")
    monkeypatch.setenv("NQKIT_DATA", str(tmp_path / "nowhere"))
    monkeypatch.setattr(
        doctor,
        "version",
        {"jupyterlab": "4.6.4", "ipywidgets": "8.1", "ipykernel": "7.0"}.__getitem__,
    )
    output = cli("doctor", status=1)
    assert output.count("FAULT") == output.count(" cure ") == 5
    for words in (
        "KeyError: 'nqkit'",
        "no such GPU",
        "another Python",
        "ipykernel<7",
        "NQKIT_DATA",
    ):
        assert words in output

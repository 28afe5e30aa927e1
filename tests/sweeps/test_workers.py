from aai_jax.sweeps import local


def test_workers_keep_their_device_outlive_their_items_and_are_replaced(tmp_path):
    def note(name):
        who = "os.environ['DEVICE'], os.getpid()"
        return f"import os; print({who}, file=open({str(tmp_path / name)!r}, 'w'), flush=True)"

    crash, deaths = "import os; os.kill(os.getpid(), 9)", []
    items = [note("a"), note("b"), crash, note("c")]
    list(local.run_each(exec, items, [{"DEVICE": "7"}], lambda *death: deaths.append(death)))
    a, b, c = ((tmp_path / name).read_text().split() for name in "abc")
    assert deaths == [(crash, "SIGKILL")]
    assert a == b != c
    assert c[0] == "7"


def test_gpu_workers_stay_within_the_devices_that_the_user_allows(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in local.environments_for("gpu", 2)] == ["5", "2"]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in local.environments_for("gpu", 2)] == ["0", "1"]

import json
import os
import shutil

import numpy as np
import pytest
from inference import toys

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.fleet import Job, evaluate
from depth_perception.evaluation.offline import score_bag


def run(jobs, out, interrupt=None, **options):
    """Gives the names of the jobs that were run too."""
    started = []

    def progress(name):
        if len(started) == interrupt:
            raise KeyboardInterrupt
        started.append(name)
        return lambda done, total: None

    return *evaluate(jobs, out, progress, **options), started


def accuracy(score):
    return [score.summary[group] for group in ("depth", "elevation", "occupancy")]


def test_an_interrupted_job_resumes_and_a_changed_bag_runs_again(mine_bag, small, tmp_path):
    copy, out = shutil.copytree(mine_bag, tmp_path / "copy"), tmp_path / "out"
    jobs = [Job(mine_bag, small), Job(copy, small)]
    with pytest.raises(KeyboardInterrupt):
        run(jobs, out, interrupt=1)
    assert not (out / "metrics.json").exists()
    scores, _, started = run(jobs, out)
    assert started == ["copy, none"]
    assert accuracy(scores[0]) == accuracy(scores[1])
    assert run(jobs, out)[2] == []
    next(copy.glob("*.mcap")).write_bytes(b"not a bag")
    scores, failures, started = run(jobs, out)
    assert (len(scores), started) == (1, ["copy, none"])
    assert json.loads((out / "metrics.json").read_text())["failures"][0]["input"] == str(copy)
    assert failures[0].error in (out / "report.html").read_text().replace("&#39;", "'")


def test_local_workers_give_the_serial_numbers_and_listen_on_loopback(
    mine_bag, mine_score, small, tmp_path, monkeypatch
):
    pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    addresses = set()

    def note_sockets(done, total):
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            sockets = process.net_connections("tcp")
            addresses.update(each.laddr.ip for each in sockets if each.status == "LISTEN")

    monkeypatch.chdir(mine_bag.parent)
    jobs = [Job(tmp_path / "missing", small), Job(mine_bag.relative_to(mine_bag.parent), small)]
    scores, failures = evaluate(jobs, tmp_path / "out", lambda name: note_sockets, workers=2)
    assert accuracy(scores[0]) == accuracy(mine_score)
    assert scores[0].summary["input"] == mine_bag.name
    assert "does not exist" in failures[0].error
    assert addresses == {"127.0.0.1"}


def test_a_scheduler_by_its_address(mine_bag, mine_score, small, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        scores, *_ = run([Job(mine_bag, small)], tmp_path, scheduler=cluster.scheduler_address)
    assert accuracy(scores[0]) == accuracy(mine_score)


@pytest.mark.parametrize("name", ["camera.yaml", "weights/toy.onnx"])
def test_a_changed_calibration_or_network_is_another_job(small, tmp_path, name):
    toys.write_card(tmp_path / "weights")
    card = toys.write_card(tmp_path / "cards", source={"path": "../weights/toy.onnx"})
    (tmp_path / "camera.yaml").touch()
    settings = {"model.name": card, "camera.calibration": str(tmp_path / "camera.yaml")}
    job = Job(tmp_path / "bag", small.updated(settings))
    before = job.key(tmp_path / "out")
    os.utime(tmp_path / name, (0, 0))
    assert job.key(tmp_path / "out") != before


def test_a_change_behind_a_link_or_in_kittis_calibration_is_another_job(data, small, tmp_path):
    day = next((data / "datasets" / "kitti_raw").rglob("calib_velo_to_cam.txt")).parent
    day = shutil.copytree(day, tmp_path / "day", copy_function=shutil.copyfile)
    drive = next(path for path in day.iterdir() if path.is_dir())
    drive.chmod(0o755)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "file").touch()
    (drive / "linked").symlink_to(tmp_path / "elsewhere")
    for path in (day / "calib_velo_to_cam.txt", tmp_path / "elsewhere" / "file"):
        before = Job(drive, small).key(tmp_path / "out")
        os.utime(path, (0, 0))
        assert Job(drive, small).key(tmp_path / "out") != before


def test_numbered_predictions_fit_one_bag_and_count_from_zero(mine_bag, small, tmp_path):
    (tmp_path / "saved").mkdir()
    for number in (1, 12):
        np.save(tmp_path / "saved" / f"{number}.npy", np.ones((200, 320)))
    config = small.updated({"evaluation.predictions": str(tmp_path / "saved")})
    jobs = [Job(mine_bag, config), Job(shutil.copytree(mine_bag, tmp_path / "other"), config)]
    with pytest.raises(PerceptionError, match="so they fit one bag only"):
        run(jobs, tmp_path / "out")
    with pytest.raises(PerceptionError, match="numbered 1 to 12"):
        score_bag(mine_bag, config)


def test_a_folder_named_like_a_built_in_model_is_not_sent_for_it(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zoedepth").mkdir()
    (tmp_path / "zoedepth" / "card.yaml").touch()
    assert Job(tmp_path, small.updated({"model.name": "zoedepth"})).files() == {}

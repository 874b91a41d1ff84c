"""The gem in Rails, under Puma."""

import urllib.error
import urllib.request
from pathlib import Path

import pytest
import rails
from rubies import SYSTEM
from support import Recording, assert_enough, data_in_viewer

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.usefixtures("root"),
    pytest.mark.parametrize("ruby", [SYSTEM], ids=str, indirect=True),
]


def test_a_requests_profile_holds_only_its_own_work(gem, spawn):
    _, url = rails.start_app(spawn, *gem.settings, "WITH_GEM=1", "RAILS_ENV=development")
    for action in ("index", "slow"):
        spawn("wrk", "-t1", "-c2", "-d600s", f"{url}/{action}")
    for _ in range(3):
        Path("takibi.html").write_text(rails.get(f"{url}/mixed?takibi=html"))
        data = data_in_viewer()
        names = {row["name"] for row in data["functions"]}

        assert {name for name in names if name.startswith("Orders")} - {
            "OrdersController#database"
        } == {"OrdersController#mixed"}
        assert "Mysql2::Client#query" in names
        assert {"SQL", "render"} <= {marker["name"] for marker in data["markers"]}
        assert "seq_1_to_300" not in str(data["markers"])

    Path("takibi.html").write_text(rails.get(f"{url}/literals?token=hunter2&takibi=html"))
    markers = str(data_in_viewer()["markers"])
    assert "WHERE (name = ? and help_keyword_id = ?)" in markers
    assert "VALUES (?, ?)" in markers
    assert "hunter2" not in markers
    assert "987655" not in " ".join(marker["text"] for marker in data_in_viewer()["markers"])

    proxied = urllib.request.Request(f"{url}/mixed?takibi=html", headers={"X-Forwarded-For": "::2"})
    with pytest.raises(urllib.error.HTTPError, match="403"):
        rails.get(proxied)


@pytest.mark.thorough
def test_actions_and_jobs_label_a_continuous_profile(gem, spawn):
    puma, url = rails.start_app(spawn, *gem.settings, "WITH_GEM=1", "FOLDER=folder")

    assert rails.get(f"{url}/job?takibi=html") == "3000000"
    for _ in range(5):
        rails.get(f"{url}/job")
        rails.get(f"{url}/mixed")
    puma.terminate()
    puma.wait()
    everything = Recording("folder")
    job = everything.viewed("--label", "job=CountingJob")
    action = everything.viewed("--label", "action=OrdersController#mixed")
    assert job.count("CountingJob#perform") == everything.count("CountingJob#perform")
    assert_enough(everything.count("CountingJob#perform"), 50)
    assert action.count("OrdersController#mixed") == everything.count("OrdersController#mixed")
    assert_enough(everything.count("OrdersController#mixed"), 30)
    assert action.count("CountingJob#perform") == 0

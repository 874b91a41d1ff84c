"""A Rails application under Puma, with a MariaDB of its own."""

import contextlib
import socket
import urllib.request
from pathlib import Path

from rubies import SCRIPTS
from support import free_port, run, wait_until


def start_database(spawn):
    """Returns its URL."""
    here = Path.cwd()
    options = ["--no-defaults", f"--datadir={here}/data", "--innodb-log-file-size=4M"]
    run("mariadb-install-db", *options, "--auth-root-authentication-method=normal")
    options += ["--user=root", "--skip-networking", f"--socket={here}/mysql"]
    spawn("/usr/sbin/mariadbd", *options)

    def listens():
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(f"{here}/mysql") == 0

    wait_until(listens)
    return f"mysql2://root@localhost/mysql?socket={here}/mysql"


def get(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=60) as response:
        return response.read().decode()


def start_app(spawn, *settings, workers=2):
    """Returns Puma's master process and the application's URL, once that answers."""
    port = free_port()
    settings = [f"DATABASE_URL={start_database(spawn)}", "RAILS_ENV=production", *settings]
    options = ["-w", workers, "-t", "4:4", "--preload", "-b", f"tcp://127.0.0.1:{port}"]
    puma = spawn("env", *settings, "/usr/bin/puma", *options, SCRIPTS / "config.ru")
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert puma.poll() is None, puma.communicate()
        with contextlib.suppress(ConnectionError, urllib.error.URLError):
            return get(f"{url}/index")

    wait_until(answers)
    return puma, url

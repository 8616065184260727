import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import yaml

from tabmate_cli.env_file import setting_names

ROOT = Path(__file__).parents[2]


def test_the_model_container_sees_that_a_provider_is_set(monkeypatch):
    """Its test is a line of Python inside a shell script, which no type checker or rename reaches."""
    [program] = re.findall(r"if python -c '(.*)'; then", (ROOT / "compose.yaml").read_text())
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_every_setting_is_named_so_that_it_reaches_the_containers_from_the_shell():
    assert setting_names() - set(yaml.safe_load((ROOT / "compose.yaml").read_text())["x-environment"]) == set()


def test_a_port_that_names_no_address_is_published_on_loopback():
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    assert "networks" not in compose["services"]["gateway"]
    assert compose["networks"]["default"]["driver_opts"]["com.docker.network.bridge.host_binding_ipv4"] == "127.0.0.1"


def test_the_realms_users_keep_their_ids_and_so_their_memories_when_keycloak_is_made_again():
    realm = json.loads((ROOT / "deploy/keycloak/realm.json").read_text())
    assert [uuid.UUID(user["id"]) for user in realm["users"]]

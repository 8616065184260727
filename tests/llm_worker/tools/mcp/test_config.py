import json
from pathlib import Path

import pytest

from tabmate.errors import SetupError
from tabmate_llm_worker.tools.mcp_config import read_servers


def read(tmp_path, content):
    file = tmp_path / "mcp.json"
    file.write_bytes(content if isinstance(content, bytes) else json.dumps({"mcpServers": content}).encode())
    return read_servers(file)


def test_without_the_file_there_are_no_servers(tmp_path):
    assert read_servers(tmp_path / "mcp.json") == {}


def test_a_file_written_for_another_client_is_read_as_it_is(tmp_path):
    servers = read(
        tmp_path,
        {
            "files": {"type": "stdio", "command": "npx", "args": ["-y", 3], "env": {"PORT": 80}, "autoApprove": []},
            "wiki": {"type": "streamable-http", "serverUrl": "https://wiki.example/mcp"},
            "old": {"type": "sse", "url": "https://old.example/${UNSET}", "disabled": True},
        },
    )

    assert list(servers) == ["files", "wiki"]
    assert (servers["files"].args, servers["files"].env, servers["files"].cwd) == (
        ["-y", "3"],
        {"PORT": "80"},
        tmp_path,
    )
    assert servers["wiki"].url == "https://wiki.example/mcp"


def test_an_editors_file_is_read_with_its_comments_variables_and_inputs(tmp_path, monkeypatch):
    monkeypatch.setenv("STOCK_TOKEN", "from-environment")
    monkeypatch.setenv("HOME", "/home/dev")
    (tmp_path / "stock.env").write_text("REGION=north\nSHOP=overridden\n")
    saved = b"""{
      // the team's servers
      "inputs": [{"id": "stock-token", "type": "promptString"}, {"id": "shop", "default": "corner"}],
      "servers": {
        "stock": {
          "type": "stdio",
          "command": "python",
          "args": ["${workspaceFolder}${/}stock.py", "${userHome}", "http://localhost//x"], /* kept */
          "env": {"TOKEN": "${input:stock-token}", "SHOP": "${input:shop}", "DEBUG": null},
          "envFile": "${workspaceFolder}/stock.env",
        },
      },
    }"""

    [server] = read(tmp_path, saved).values()

    assert server.args == [f"{tmp_path}/stock.py", "/home/dev", "http://localhost//x"]
    assert server.env == {"TOKEN": "from-environment", "SHOP": "corner", "REGION": "north"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_alike(tmp_path, encoding):
    text = '{\r\n"mcpServers": {"café": {"command": "run"}}\r\n}\r\n'

    assert read(tmp_path, text.encode(encoding))["café"].command == "run"


def test_variables_come_from_the_environment_then_the_env_file_then_their_default(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "from-environment")
    Path(".env").write_text("WIKI_TOKEN=overridden\nWIKI_HOST=from-file\n")
    args = ["${WIKI_TOKEN}", "https://${env:WIKI_HOST}:${WIKI_PORT:-443}", "$5"]

    [server] = read(tmp_path, {"wiki": {"command": "run", "args": args}}).values()

    assert server.args == ["from-environment", "https://from-file:443", "$5"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"mcpServers": {}\n"more": 1}', "line 2"),
        (b"", "the file is empty"),
        (b"[]", "must look like"),
        (b'{"tools": {}}', "mcpServers"),
        ({"wiki": {"command": "run", "args": ["${input:wiki-token}"]}}, "WIKI_TOKEN is not set"),
        ({"wiki": {"command": "run", "envFile": "gone.env"}}, "server wiki: the envFile .*gone.env cannot be read"),
        ({"wiki": "https://wiki.example"}, "must look like"),
        ({"wiki": {}}, 'server wiki: needs either a "command" or a "url"'),
        ({"wiki": {"command": "run", "args": "--token secret"}}, "server wiki: args"),
        ({"wiki": {"url": "wiki.example/secret"}}, "must start with http"),
        ({"wiki": {"type": "SSE", "url": "https://wiki.example"}}, "streamable HTTP"),
        ({"wiki": {"url": "https://wiki.example/${NO_SUCH_TOKEN}"}}, "NO_SUCH_TOKEN is not set"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause_and_without_its_values(tmp_path, content, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        read(tmp_path, content)

    assert "secret" not in refusal.value.message


@pytest.mark.parametrize(
    ("choice", "offered"),
    [
        ({}, ["read", "delete"]),
        ({"includeTools": ["read"]}, ["read"]),
        ({"includeTools": []}, []),
        ({"excludeTools": ["delete"]}, ["read"]),
        ({"disabledTools": ["delete"]}, ["read"]),
    ],
)
def test_a_tool_that_was_switched_off_for_another_client_stays_off(tmp_path, choice, offered):
    [server] = read(tmp_path, {"files": {"command": "run", **choice}}).values()

    assert list(filter(server.offers, ["read", "delete"])) == offered

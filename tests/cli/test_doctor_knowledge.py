async def test_documents_are_counted_and_one_that_cannot_be_read_is_named(doctor, agent_dir):
    folder = agent_dir()
    (folder / "Knowledge").mkdir()
    (folder / "Knowledge/runbook.md").write_text("# Restart\n\nDrain first.\n\n# Refund\n\nAsk first.")
    (folder / "Knowledge/cut.pdf").write_bytes(b"%PDF-1.7")

    found = await doctor(agent_dir=folder)

    assert "Agent: knowledge/ has 2 passages in 1 file." in found["ok"]
    assert any("knowledge/cut.pdf is left out: it is damaged" in finding for finding in found["note"])

from tests.memory.support import files_holding, found, memory, remember
from tests.support.drivers import oracle, oracle_json


def _everything():
    return memory("list", "--state", "all")["items"]


def test_a_moved_project_gets_its_history_runs_and_diffs_back(box, move, either_database):
    (box.folder / "before/a.py").write_text("size = 20\n")
    remember("timeout is 60s", "--supersedes", remember("timeout is 30s"), "--importance", "0.9")
    anchored = remember("Pool is 20", "--anchor", "a.py")
    memory("prune", "--days", "0")
    before = _everything()
    old = move()
    assert oracle_json("adopt", old)["memories"] == 3
    assert (_everything(), memory("restore")["total"]) == (before, 1)
    (box.folder / "after/a.py").write_text("size = 30\n")
    assert "-size = 20" in memory("get", anchored)["checks"][0]["diff"]
    assert "No records are kept" in oracle("adopt", old).err


def test_a_person_is_told_of_memory_left_behind_and_forget_then_reaches_it(box, move):
    id = remember("The safe opens with axolotl")
    assert found("axolotl")
    old = move()
    for command in (["list"], ["search", "safe"], ["stats"]):
        assert "before (1 memory)" in memory(*command)["warnings"][0]
    oracle_json("adopt", old)
    assert memory("stats")["warnings"] == []
    memory("forget", id)
    assert files_holding(box.folder, "axolotl") == []


def test_shared_memories_are_not_doubled_and_an_unsynced_edit_survives(move):
    edited, _ = remember("Pool is 20"), remember("Deploys stop on Fridays")
    memory("export")
    memory("update", edited, "--content", "Pool is 30")
    result = oracle_json("adopt", move())
    assert (result["memories"], edited in result["warnings"][0]) == (1, True)
    assert (sorted(found("pool")), len(found("deploys"))) == (["Pool is 20", "Pool is 30"], 1)
    assert memory("sync")["exported"] == 0


def test_a_project_that_still_exists_keeps_its_memory(box, move, monkeypatch):
    remember("Pool is 20")
    monkeypatch.chdir(box.repo)
    assert "still exists" in oracle("adopt", str(box.folder / "before")).err
    assert memory("list") == {"items": [], "total": 0, "warnings": []}


def test_importing_an_ordinary_folder_says_what_can_be_imported(box):
    assert ".oracle-memory" in oracle("memory", "import", str(box.repo)).err

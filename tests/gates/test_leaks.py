"""The Test Plan is posted, so it holds no command line, variable's value or local path."""

from tests.gates.support import WAIVER, verbose_log


def test_the_test_plan_keeps_what_is_local_to_itself(release, monkeypatch, tmp_path):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-inherited")
    logs = {
        "died": verbose_log(a="PASSED") + "./t.sh: line 3: 77 Killed  ./test --key=hunter2\n",
        "cpu": verbose_log(a="PASSED", before="+ env K=hunter2 JAX_PLATFORMS=cpu pytest"),
        "gpu": verbose_log(a="PASSED", before="+ ./t --key=hunter2 [RocmDevice(id=0)]"),
        "unread": verbose_log(a="PASSED") + "not ok 1 curl -u me:hunter2\n",
        "waived": verbose_log(a="PASSED") + "not ok 1 curl -u me:hunter2\n",
        "named": verbose_log(**{f"a[{tmp_path}/data]": "FAILED", "b[hunter2-inherited]": "FAILED"})
        + verbose_log(**{"c[hunter2-declared]": "FAILED", "d[/api/users]": "FAILED"}),
    }
    gates = {name: {"run": ["printf", "%s", log], "baseline": False} for name, log in logs.items()}
    gates["cpu"]["device"] = gates["gpu"]["device"] = "rocm"
    gates["waived"]["waivers"] = [{"test": "not ok 1 *", **WAIVER}]
    gates["named"]["env"] = {"LOGIN": "hunter2-declared"}
    gates["absent"] = {"run": [str(tmp_path / "tool"), "hunter2"], "baseline": True}
    release.start({}, **gates)

    shown = release.world.run("gate", code=1).text
    plan = release.world.run("describe").out.partition("## Test Plan")[2]

    assert "curl -u me:hunter2" in shown
    assert "hunter2" not in plan and str(tmp_path) not in plan and "JAX_PLATFORMS" not in plan
    for said in (
        "77 Killed",
        "CPU fallback",
        "`[RocmDevice(id=0)]`",
        "`not ok 1 *`",
        "…/data]",
        "d[/api/users]",
    ):
        assert said in plan

"""Whether today's code would give the result that a stored file holds."""

import re
from collections.abc import Mapping
from typing import Any

import gymnasium

from adaptrl.core.sources import LOOP, revision

# adaptrl 0.1.0 recorded no revisions. The fingerprints of its built-in envs and agents start so,
# and count as revision 1. Any other was left by a source that someone had edited.
FIRST_RELEASE = """
012777b7 07b6fa65 0cd69559 11e5907a 12c0ba98 16e71744 1e6939b3 1fa87a92 1fe2850d 200477f6 21dfaa95
2222ec2a 25da3d74 2b4d134f 2e3e4409 32407e82 3a1b1ab6 3a3a9328 40a57084 418bc455 477ca3a7 4c65df54
55f16277 58592d03 5cdf388c 5e8230b5 6552f7d4 6c97abe7 6e51dff2 76044c6b 7874d7a7 7abda5ac 82f7397b
85877ce2 940e4779 954801af 957ae679 95e02de4 99c9fa0c 9af1eb09 9b7b1810 9c7d8ad7 a1f15935 a77334a2
b2e9f390 b493bd04 be0d4203 c0e88256 cf17719b d405a47a e2f09cac eb1405fb eeb2aaa0 ff7fd7ff
""".split()  # noqa: SIM905 (as a list, each would take a line)
# Nor did it record which built-in agent a user's derives from.
PUBLIC_AGENTS = {
    "GngQPlusSettings": "agents.gng_q_plus",
    "XcsfLinearSettings": "agents.xcsf_linear",
    "XcsfTileSettings": "agents.xcsf_tiles",
}
UNKNOWN = "unknown"  # the fingerprint of a file that has lost its metadata

Header = Mapping[str, Any]


def modules_of(config: Mapping[str, Any], agent_source: str = "") -> list[str]:
    """The built-in modules whose revisions bear on a run, such as `agents.cmac`."""
    named = [f"{group}s.{config[group].get('code')}" for group in ("env", "agent")]
    named += [module for name, module in PUBLIC_AGENTS.items() if name in agent_source]
    return [*map(str, (config.get("facts") or {}).get("modules") or [LOOP, *named])]


def revisions_of(
    header: Header, config: Mapping[str, Any], source: str = ""
) -> dict[str, Any] | None:
    """None if the file does not tell."""
    fingerprint = str(header.get("fingerprint"))[:8]
    # With a user's code, 0.1.0's fingerprint cannot be known; that code is in the hash.
    users = any(str(config[group].get("code")).endswith(".py") for group in ("env", "agent"))
    if "revisions" in header or (users and header) or fingerprint in FIRST_RELEASE:
        return dict.fromkeys(modules_of(config, source), 1) | dict(header.get("revisions", {}))
    return None


def why_stale(header: Header, config: Mapping[str, Any], agent_source: str = "") -> str:
    """Empty if the result stands."""
    if (revisions := revisions_of(header, config, agent_source)) is None:
        if "code" not in config["agent"]:
            return ""  # a folder made by hand claims no code
        return "written by other code than any release" if header else "rewritten without metadata"
    if "inputs" not in header and _had_two_lakes(config["env"]):
        return "tested on another random lake than it learned on"
    return "; ".join(
        f"written by revision {number} of {module}, which is at revision {revision(module)} here"
        for module, number in revisions.items()
        if number != revision(module)
    )


def _had_two_lakes(env: Mapping[str, Any]) -> bool:
    """Up to 0.2.0, an env drew its layout once for learning and again for the tests."""
    kwargs = env.get("kwargs") or {}
    is_random = kwargs.get("map_name", "") is None and kwargs.get("desc") is None
    return is_random and str(env.get("id")).startswith("FrozenLake")


def why_doubtful(header: Header, config: Mapping[str, Any], agent_source: str) -> str:
    """Whether a known fault may have spoilt a result, and left no sign of that in its files."""
    if config["env"].get("code") == "gymnasium":  # 0.1.0 never resumed those
        return "" if "beyond_bounds" in header else _why_cut_short(config)
    if "revisions" in header:
        return ""
    if config["agent"].get("code") == "auto" or re.search(r"agents\b.*\bauto\b", agent_source):
        return "possibly wrong, as adaptrl 0.1.0 corrupted any run of auto that it lengthened"
    return ""


def _why_cut_short(config: Mapping[str, Any]) -> str:
    """0.1.0 stored a cap above a Gymnasium env's own, and did not pass it on."""
    env, protocol = config["env"], config["protocol"]
    spec = gymnasium.registry.get(str(env.get("id")).rpartition(":")[2])
    limit = (env.get("kwargs") or {}).get("max_episode_steps") or (spec and spec.max_episode_steps)
    cap = max(protocol.get("max_steps") or 0, protocol.get("max_test_steps") or 0)
    if limit and 0 < limit < cap:
        return f"cut at the env's own {limit} steps by adaptrl 0.1.0, and not at the cap of {cap}"
    return ""

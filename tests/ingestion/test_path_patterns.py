import random

import pytest

from pipeline.settings.path_rules import PathRule, apply_path_rules, compile_path_pattern


@pytest.mark.parametrize("suffix", ["tp4", "tp*", "{config}/a.json"])
def test_absolute_pattern_matches_resolved_path_when_prefix_is_symlink(tmp_path, suffix):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    pattern = compile_path_pattern(f"{tmp_path}/link/{suffix}")

    assert pattern.match(f"{tmp_path}/target/tp4/a.json")
    assert pattern.match(f"{tmp_path}/link/tp4/a.json")
    assert not pattern.match(f"{tmp_path}/other/tp4/a.json")


@pytest.mark.parametrize("rule_count", [20, 300])
def test_rules_label_exactly_the_files_that_their_patterns_match(tmp_path, rule_count):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    rng = random.Random(3)
    names = ["a", "tp4", "tp48", "chat", "long-context"]
    root = f"{tmp_path}/target"
    paths = sorted({"/".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(100)})
    tokens = [*names, "*", "**", "tp?", "*context", "{config}", "tp{rep}"]
    prefixes = ["", "", f"{root}/", f"{tmp_path}/link/"]
    patterns = [
        prefixes[index % 4] + "/".join(rng.sample(tokens, rng.randint(1, 3)))
        for index in range(rule_count)
    ]
    rules = [PathRule(pattern, {pattern: True}) for pattern in patterns]

    labels = apply_path_rules(rules, [(root, path) for path in paths])

    for pattern in patterns:
        prefix = f"{root}/" if pattern.startswith("/") else ""
        expected = [bool(compile_path_pattern(pattern).match(prefix + path)) for path in paths]
        assert [pattern in file_labels for file_labels in labels] == expected, pattern
    assert any("/link/" in name for file_labels in labels for name in file_labels)

import pyarrow as pa
import pytest

from pipeline.secrets import is_secret, redact_json, redact_text, safe_labels
from pipeline.secrets.batches import redact_batch
from pipeline.secrets.labels import compute_secrets_digest, list_label_secrets

# Synthetic tokens are assembled at run time, so that secret scanners do not report this file.
BODY = "SYNTHETIC0" * 4
TOKEN_PREFIXES = """hf_ api_org_ ghp_ ghs_ github_pat_ glpat- sk- sk-ant-api03- sk_live_ AKIA AIza
    xoxb-1-2- nvapi- gsk_ npm_ hvs. LTAI ABSK dckr_pat_ eyJhbGciOiJub25lIn0.eyJzdWIi."""

SECRET_NAMES = """api_key HF_TOKEN password --api-key apiKey APIKEY token Authorization X-API-Key
    AWS_SECRET_ACCESS_KEY db.passwd --hf-token accessToken api_keys OPENAI_API_KEY_2
    api_key_prod hf_token_read access_tokens GITHUBTOKEN wandbkey github_pat jwt sentry_dsn creds
    db_pw pgpass psk connection_string webhook_url AWS_ACCESS_KEY_ID ApI.kEy ToKeN myApiKeyOld"""
NON_SECRET_NAMES = """max_tokens tokenizer tokenizer_id --max-num-batched-tokens eos_token monkey
    time_to_first_token time_per_output_token token_budget num_key_value_heads author bypass
    routing_key prefixCacheKey eosToken hf_tokenizer model_path pass_config design"""


@pytest.mark.parametrize("name", SECRET_NAMES.split() + NON_SECRET_NAMES.split())
def test_is_secret_classifies_name_by_its_words(name):
    assert is_secret(name) == (name in SECRET_NAMES.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://me:hunter2@host:8000/v1", "http://***@host:8000/v1"),
        ("http://me:hun@ter2@host/v1", "http://***@host/v1"),
        ("http://me:hun/ter#2@host/v1", "http://***@host/v1"),
        ("https://host/v1?n=3&api_key=hunter2&m=4", "https://host/v1?n=3&api_key=***&m=4"),
        ("sent Bearer hunter2, twice", "sent Bearer ***, twice"),
        ("Authorization: Basic hunter2", "Authorization: ***"),
        ("serve --api-key hunter2 --port 80", "serve --api-key *** --port 80"),
        ("serve --api-key=hunter2 -tp 2", "serve --api-key=*** -tp 2"),
        ("serve --api-key one 'and two' --port 80", "serve --api-key *** --port 80"),
        ("serve --api-key \\\n  hunter2", "serve --api-key \\\n  ***"),
        ("HF_TOKEN=hunter2 vllm serve", "HF_TOKEN=*** vllm serve"),
        ('--extra={"api_key": "hun ter2", "n": 1}', '--extra={"api_key": "***", "n": 1}'),
        ('{\\"api_key\\": \\"hunter2\\"}', '{\\"api_key\\": \\"***\\"}'),
        (f"bad hf_{'a' * 34} here", "bad *** here"),
        (f"run_hf_{BODY}_tp4", "run_***_tp4"),
        ("sent Basic aHVudGVyMg==", "sent Basic ***"),
        ("curl -u me:hunter2 host", "curl -u me:*** host"),
        ("docker login -u me -p hunter2 host", "docker login -u me -p *** host"),
        ("me:hunter2@db.invalid:5432", "me:***@db.invalid:5432"),
        ("https%3A%2F%2Fme%3Ahunter2%40host", "https%3A%2F%2F***%40host"),
        ("hooks.slack.invalid/services/T0/B0/hunter2", "hooks.slack.invalid/services/***"),
        ("--env=HF_TOKEN=hunter2", "--env=HF_TOKEN=***"),
        ("['--api-key', 'hunter2']", "['--api-key', '***']"),
        ('{"name": "HF_TOKEN", "value": "hunter2"}', '{"name": "HF_TOKEN", "value": "***"}'),
        ('{"env": {"ANY": "hunter2"}}', '{"env": {"ANY": "***"}}'),
        ('--options {"env": {"ANY": "hunter2"}, "n": 1}', '--options {"env": ***, "n": 1}'),
        ("ENV WANDB_API_KEY hunter2", "ENV WANDB_API_KEY ***"),
        ("password=hun&ter2&n=4", "password=***&n=4"),
        ("Authorization: Api-Key hunter2", "Authorization: ***"),
        ("Cookie: a=1; sid=hunter2", "Cookie: ***"),
        ("token_value=hunter2 token_budget=512", "token_value=*** token_budget=512"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY----- b", "a *** b"),
        ("a -----BEGIN PRIVATE KEY-----\nMII", "a ***"),
        *((f"({prefix}{BODY})", "(***)") for prefix in TOKEN_PREFIXES.split()),
    ],
)
def test_redact_text_masks_secrets_idempotently(text, expected):
    assert redact_text(text) == expected
    assert redact_text(expected) == expected
    # With this many distinct values, `CANDIDATE_PATTERN` selects those to redact.
    others = [None, *map(str, range(100))]
    batch = redact_batch(pa.record_batch({"reason": [text, *others]}))
    assert batch["reason"].to_pylist() == [expected, *others]


@pytest.mark.parametrize(
    "text",
    [
        "http://host:8000/org/model@main",
        "--max-tokens 5 --tokenizer a/b",
        "prompt_tokens=256",
        "routing_key=session",
        "--long-prefill-token-threshold 2048",
        "commit=" + "0123abcd" * 5,
        "vllm:v1@sha256:" + "0123abcd" * 8,
        "meta-llama/Llama-2-70b-chat-hf_tp4_concurrency_64_input_1024_output_128",
        "sk-learn-baseline-small-v2",
        "Basic throughput",
        "error: raw/credentials.json: invalid JSON",
    ],
)
def test_redact_text_preserves_text_without_secrets(text):
    assert redact_text(text) == text


def test_redact_json_masks_joined_and_separate_option_values():
    parameters = ["--api-key=a", "--api-key b", "--api-key", "c", "d", "--port", "80"]
    expected = ["--api-key=***", "--api-key ***", "--api-key", "***", "***", "--port", "80"]
    assert redact_json(parameters) == expected
    assert redact_json(["-tp 2 --api-key", "e"]) == ["-tp 2 --api-key", "***"]


def test_safe_labels_returns_redacted_strings():
    settings = {
        "tp": 2,
        "eager": True,
        "unset": None,
        "api_key": 12345,
        "url": "http://me:hunter2@host",
        "backend": {"env": {"ANY_NAME": "hunter2"}, "max_tokens": 8},
    }
    assert safe_labels(settings) == {
        "tp": "2",
        "eager": "true",
        "api_key": "***",
        "url": "http://***@host",
        "backend": '{"env": {"ANY_NAME": "***"}, "max_tokens": 8}',
    }


@pytest.mark.parametrize(
    "unit",
    ["key=[ ", "token_x=[ ", 'key=\\" ', "env={ ", "a:", "://a:", "eyJ-", "--key ", "[", "a"],
)
def test_redact_text_handles_long_unclosed_input(unit):
    # A pattern that rescans the text at each repetition would take minutes.
    assert BODY not in redact_text(unit * (200_000 // len(unit)) + f" hf_{BODY}")


def test_secrets_digest_depends_only_on_secrets():
    def compute_digest(**settings):
        return compute_secrets_digest(list_label_secrets(safe_labels(settings)))

    assert compute_digest(tp=2) is None
    digest = compute_digest(command="serve --api-key one --port 1")
    assert len(digest) == 4
    assert digest == compute_digest(command="serve --api-key one --port 2")
    assert digest != compute_digest(command="serve --api-key two --port 1")

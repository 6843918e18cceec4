"""The formats that `ingest` reads, and the version of each reader.

Readers are imported only when there is a file to read, so their versions are declared here.
Increase a version to have its files read again. `registry.py` defines the reader protocol.
"""

# In detection order: the first reader that recognizes a file reads it.
VERSIONS = {
    "kv_snapshots": 3,
    "replay_rows": 2,
    "fia_dump": 2,
    "replay_summary": 2,
    "gpustack": 3,
    "guidellm": 3,
    "sglang": 3,
    "inferencex": 3,
    "vllm": 3,
    "genai_perf": 2,
    "inference_perf": 2,
    "evalscope": 2,
    "llmperf": 1,
    "vllm_offline": 2,
    "genai_bench": 2,
    "aisbench": 2,
    "aiperf_requests": 3,
    "aiperf_summary": 3,
    "aiperf_scrapes": 4,
    "trace_replayer": 2,
    "load_results": 2,
    "answers": 2,
    "worker_report": 2,
    "built_in_mappings": 3,
    "ascend_profile": 2,
    "nvidia_smi": 1,
    "run_tables": 1,
    "logs": 2,  # Last, because it may scan the whole file.
}

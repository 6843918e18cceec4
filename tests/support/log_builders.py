"""Synthetic logs of vLLM, SGLang and `nvidia-smi`."""

from datetime import datetime, timedelta

START = datetime(2024, 5, 27, 8, 0)
SECRET = "PLANTED-SECRET-TOKEN"

VLLM_ARGUMENTS = (
    "Namespace(dispatch_function=<function cmd at 0x7f00>, backend='vllm', num_prompts=40, "
    "dataset_name='random', random_input_len=500, random_output_len=100, random_range_ratio='0.0', "
    f"header=['Authorization={SECRET}'], model='org/demo', max_concurrency=8, request_rate=inf)\n"
)
SGLANG_ARGUMENTS = (
    "Namespace(backend='sglang', dataset_name='sharegpt', model='org/demo', num_prompts=42, "
    "random_input_len=1024, gsp_system_prompt_len=2048, gsp_question_len=1)\n"
)


def format_time(elapsed_s, pattern):
    return (START + timedelta(seconds=elapsed_s)).strftime(pattern)


def build_result_block(duration_s=50.004, ttft_ms=120.456, *, is_sglang=False):
    """Return a block of 40 requests with 500 input and 100 output tokens each."""
    if is_sglang:
        entries = {"Backend": "sglang", "Traffic request rate": "inf"}
        entries |= {"Max request concurrency": "not set", "Concurrency": "7.50"}
    else:
        entries = {"Failed requests": 0, "Maximum request concurrency": 8}
    entries |= {
        "Successful requests": 40,
        "Benchmark duration (s)": f"{duration_s:.2f}",
        "Total input tokens": 20_000,
        "Total generated tokens": 4000,
        "Request throughput (req/s)": f"{40 / duration_s:.2f}",
        "Output token throughput (tok/s)": f"{4000 / duration_s:.2f}",
        "Mean TTFT (ms)": f"{ttft_ms:.2f}",
        "P99 TTFT (ms)": "300.00",
        "Median TPOT (ms)": "20.00",
        "Mean E2E Latency (ms)" if is_sglang else "Mean E2EL (ms)": "2100.00",
    }
    lines = [f"{label + ':':<40} {value:<10}" for label, value in entries.items()]
    return "\n".join([" Serving Benchmark Result ".center(50, "="), *lines, "=" * 50, ""])


def build_vllm_result(start_s=0, duration_s=50.004, ttft_ms=120.456):
    """Return the JSON result that corresponds to `build_result_block`."""
    return {
        "date": format_time(start_s + duration_s, "%Y%m%d-%H%M%S"),
        "model_id": "org/demo",
        "duration": duration_s,
        "completed": 40,
        "total_input_tokens": 20_000,
        "total_output_tokens": 4000,
        "request_throughput": 40 / duration_s,
        "mean_ttft_ms": ttft_ms,
    }


def build_vllm_line(elapsed_s, usage_percent=25.0, engine=0):
    return (
        f"\x1b[1;36m(APIServer pid=7)\x1b[0m INFO {format_time(elapsed_s, '%m-%d %H:%M:%S')} "
        f"[loggers.py:1] Engine {engine:03}: Avg prompt throughput: 1.0 tokens/s, "
        "Running: 14 reqs, "
        f"Waiting: 3 reqs, GPU KV cache usage: {usage_percent:.1f}%, Prefix cache hit rate: 9.0%\n"
    )


def build_sglang_line(elapsed_s, token_count=254, rank=0, extra_fields=""):
    """Return a decode line of a pool of 1,000 tokens."""
    return (
        f"[{format_time(elapsed_s, '%Y-%m-%d %H:%M:%S')} DP{rank} TP{rank}] Decode batch, "
        f"#running-req: 14, #token: {token_count}, token usage: {token_count / 1000:.2f}, "
        f"{extra_fields}gen throughput (token/s): 80.00, #queue-req: 3, \n"
    )


def build_gpu_csv(seconds, compute_power_w=lambda elapsed_s, gpu: 100, gpu_count=2):
    header = "timestamp, index, power.draw [W], utilization.gpu [%], memory.used [MiB]\n"
    return header + "".join(
        f"{format_time(elapsed_s + 0.004 * gpu, '%Y/%m/%d %H:%M:%S.%f')[:-3]}, {gpu}, "
        f"{compute_power_w(elapsed_s + 0.004 * gpu, gpu):.3f} W, 97 %, 2048 MiB\n"
        for elapsed_s in seconds
        for gpu in range(gpu_count)
    )


def build_launch_line(elapsed_s, **options):
    """Return the line in which vLLM prints the arguments of its launch."""
    arguments = {"model": "org/demo", "host": "10.0.0.7", "api_key": [SECRET]} | options
    timestamp = format_time(elapsed_s, "%m-%d %H:%M:%S")
    return f"(APIServer pid=7) INFO {timestamp} [utils.py:1] non-default args: {arguments}\n"


def build_access_lines(request_count):
    return 'INFO:     127.0.0.1:5000 - "POST /v1/completions HTTP/1.1" 200 OK\n' * request_count

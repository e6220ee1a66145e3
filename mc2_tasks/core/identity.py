"""The role of every field in a run's identity. An option declares its own, in `options.py`."""

from mc2_tasks.core.options import OPTIONS
from mc2_tasks.core.roles import Role

_SIGNATURE_FIELDS = {
    Role.ITEMS: "version split items filter",
    Role.POOL: "pool twins unspaced",
    Role.SELECTION: "method parameters copies",
    Role.SHOTS: "shots",
    Role.SEED: "seed",
    Role.METHOD_VERSION: "code gamma weights",
    Role.PROMPT: "layout repeats cues",
    Role.ADAPTATION: "turn_end",
}
_RUN_FLAGS = {
    Role.MODEL: "backend template chat system",
    Role.CHECKPOINT: "commit day name",
    Role.PROMPT: "yaml",
    Role.SEED: "run_seed",
}
_MODEL_ARGUMENTS = {
    Role.NAME: "pretrained model path engine peft delta",
    Role.CHECKPOINT: "revision tokenizer_revision subfolder lora_local_path gguf_file base_url",
    Role.RUNTIME: """device device_map parallelize gpus batch_size max_batch_size num_concurrent
        max_retries timeout verify_certificate ca_cert_path proxies tensor_parallel_size
        data_parallel_size pipeline_parallel_size tp_size dp_size gpu_memory_utilization
        mem_fraction_static max_memory_per_gpu max_cpu_memory swap_space max_num_seqs
        enforce_eager low_cpu_mem_usage logits_cache cache_dir download_dir offload_folder
        local_files_only trust_remote_code""",
}


def _by_name(table: dict[Role, str]) -> dict[str, Role]:
    return {name: role for role, names in table.items() for name in names.split()}


ARGUMENT_ROLES = _by_name(_MODEL_ARGUMENTS)
OWN_ROLES = {name: option.role for name, option in OPTIONS.items()}
OWN_ROLES |= _by_name(_SIGNATURE_FIELDS) | _by_name(_RUN_FLAGS)


def role_of(name: str) -> Role:
    """An argument that is not declared is taken to change the model's replies."""
    return OWN_ROLES.get(name) or ARGUMENT_ROLES.get(name, Role.MODEL)

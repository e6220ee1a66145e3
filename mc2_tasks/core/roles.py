"""What a field of a run's identity can change. The report's rows, pairs and gate follow from it."""

import enum


class Role(enum.Enum):
    """Each value says what such a field changes, and how runs that differ in it are treated."""

    ITEMS = "the items or their scoring: another column, never paired"
    KIND = "the kind of test: another column, never averaged with the plain one"
    POOL = "the training set: another column"
    SELECTION = "the demonstrations: rivals, which are compared"
    SEED = "random demonstrations or sampled replies: rivals, which a ranking pools"
    METHOD_VERSION = "the method's code or weights: rivals, and successors at the gate"
    STEPS = "how the model is led to its answer: compared with the plain run"
    SHOTS = "the demonstrations for each primitive: rows side by side"
    PROMPT = "how the demonstrations are shown: rows side by side"
    ADAPTATION = "how the prompt is fitted to one model: part of that model's name"
    MODEL = "the model or its decoding: part of the model's name"
    CHECKPOINT = "the model's weights or server: part of its name, and successors at the gate"
    NAME = "which model it is"
    RUNTIME = "nothing in the result: repeats"


OF_THE_TEST = (Role.ITEMS, Role.KIND)
OF_THE_COLUMN = (*OF_THE_TEST, Role.POOL)
OF_THE_METHOD = (Role.SELECTION, Role.SEED, Role.METHOD_VERSION, Role.STEPS)
OF_THE_MODEL = (Role.ADAPTATION, Role.MODEL, Role.CHECKPOINT)
AFTER_SELECTION = (Role.STEPS, Role.PROMPT, Role.ADAPTATION)
OF_A_SUCCESSOR = (Role.METHOD_VERSION, Role.CHECKPOINT)

# The fields of a signature, in the order in which it prints them.
_SIGNED = (
    (Role.ITEMS, "version split scorer"),
    (Role.KIND, "part relabel relabel_seed fresh_seed mode"),
    (Role.ITEMS, "items database"),
    (Role.SELECTION, "method"),
    (Role.METHOD_VERSION, "code"),
    (Role.SELECTION, "parameters chunker matcher visit degree coverage diversity token_model"),
    (Role.SELECTION, "token_layer ppl_model parser_model embedding_model precision"),
    (Role.PROMPT, "cues"),
    (Role.SELECTION, "untuned_model first_model"),
    (Role.METHOD_VERSION, "gamma weights"),
    (Role.POOL, "pool"),
    (Role.SHOTS, "shots"),
    (Role.SELECTION, "k"),
    (Role.SEED, "seed"),
    (Role.POOL, "unspaced twins"),
    (Role.PROMPT, "instruction"),
    (Role.SELECTION, "same_context copies primitives augment"),
    (Role.POOL, "train"),
    (Role.PROMPT, "layout max_prompt_tokens"),
    (Role.ADAPTATION, "tokenizer"),
    (Role.STEPS, "prompt"),
    (Role.ADAPTATION, "thinking_end"),
    (Role.CHECKPOINT, "day"),
    (Role.ADAPTATION, "turn_end"),
    (Role.MODEL, "temperature"),
    (Role.ADAPTATION, "instruction_role native_tools"),
    (Role.PROMPT, "repeats"),
)
_OF_THE_RUN = (
    (Role.ITEMS, "filter"),
    (Role.MODEL, "backend template chat system"),
    (Role.CHECKPOINT, "commit name"),
    (Role.PROMPT, "yaml"),
    (Role.SEED, "run_seed"),
)
_MODEL_ARGUMENTS = (
    (Role.NAME, "pretrained model path engine peft delta"),
    (Role.CHECKPOINT, "revision tokenizer_revision subfolder lora_local_path gguf_file base_url"),
    (
        Role.RUNTIME,
        """device device_map parallelize gpus batch_size max_batch_size num_concurrent max_retries
        retry_for check
        timeout verify_certificate ca_cert_path proxies tensor_parallel_size data_parallel_size
        pipeline_parallel_size tp_size dp_size gpu_memory_utilization mem_fraction_static
        max_memory_per_gpu max_cpu_memory swap_space max_num_seqs enforce_eager low_cpu_mem_usage
        logits_cache cache_dir download_dir offload_folder local_files_only trust_remote_code""",
    ),
)
SIGNED_ROLES, ARGUMENT_ROLES, _RUN_ROLES = (
    {name: role for role, names in table for name in names.split()}
    for table in (_SIGNED, _MODEL_ARGUMENTS, _OF_THE_RUN)
)
# A model's argument or a decoding setting with one of these names must be told apart from ours.
OWN_ROLES = {
    name: role for name, role in (SIGNED_ROLES | _RUN_ROLES).items() if name != "temperature"
}


def role_of(name: str) -> Role:
    """Look up a field's role. An argument that is not declared is taken to change the replies."""
    return OWN_ROLES.get(name) or ARGUMENT_ROLES.get(name, Role.MODEL)

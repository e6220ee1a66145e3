"""The Hugging Face models that this package uses unasked, and their commits."""

DEFAULT_MODELS = {
    "ppl_model": "openai-community/gpt2",
    "parser_model": "benepar_en3_large",
    "embedding_model": "sentence-transformers/all-mpnet-base-v2",
    "token_model": "microsoft/deberta-large-mnli",
}
DEFAULT_TOKENIZER = "openai-community/gpt2"
# The defaults and the paper's chunker are pinned, so a push to the Hub cannot change any prompt.
PINNED_REVISIONS = {
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "openai-community/gpt2-large": "32b71b12589c2f8d625668d2335a01cac3249519",
    "microsoft/deberta-large-mnli": "7296194b9009373def4f7c5dad292651e4b5cf4e",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
}

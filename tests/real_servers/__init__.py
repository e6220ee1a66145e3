"""`make test-servers`: the manual's recipes against real llama.cpp and Ollama on 127.0.0.1."""

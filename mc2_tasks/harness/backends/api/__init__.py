"""`--model api`: hosted models and OpenAI-compatible servers, through pydantic-ai's direct API."""

import pytest
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)

from mc2_tasks.langchain import ExampleSelector

EXAMPLES = [{"q": "red  cat", "a": "R C", "id": 1}, {"q": "big dog", "a": "B D", "id": 2}]


def test_in_a_text_prompt_and_after_add_example():
    selector = ExampleSelector(EXAMPLES, "cover", input_key="q", k=1)
    prompt = FewShotPromptTemplate(
        example_selector=selector,
        example_prompt=PromptTemplate.from_template("{id}. {q}: {a}"),
        suffix="{q}:",
        input_variables=["q"],
    )
    assert prompt.format(q="old red owl") == "1. red  cat: R C\n\nold red owl:"
    selector.add_example({"q": "red owl", "a": "R O", "id": 3})
    assert prompt.format(q="old red owl") == "3. red owl: R O\n\nold red owl:"


def test_in_a_chat_prompt():
    prompt = FewShotChatMessagePromptTemplate(
        example_selector=ExampleSelector(EXAMPLES, "topk", input_key="q", matcher="bm25", k=2),
        example_prompt=ChatPromptTemplate([("human", "{q}"), ("ai", "{a}")]),
        input_variables=["q"],
    )
    messages = prompt.format_messages(q="big owl")
    assert [message.content for message in messages] == ["red  cat", "R C", "big dog", "B D"]


def test_a_wrong_key_is_named():
    with pytest.raises(ValueError, match="no text under 'input' among q, a, id"):
        ExampleSelector(EXAMPLES)

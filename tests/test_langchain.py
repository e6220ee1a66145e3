import pickle

import pytest
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)
from langchain_core.runnables import RunnablePassthrough

from mc2_tasks.langchain import ExampleSelector
from tests.support import scan_rows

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


PROGRAMS = [
    {"input": "who {input} is", "code": "SELECT ?x WHERE { ?x a {input} }"},
    {"input": "call the tool", "code": '{"name": "f", "arguments": {"a": {}}}'},
    {"input": "delete them", "code": "find . -exec rm {} \\; | awk '{print ${1}}' }"},
]


def test_examples_stay_text_in_both_recipes():
    selector = ExampleSelector(PROGRAMS, "forecast", target_key="code", k=3)
    few_shot = FewShotChatMessagePromptTemplate(
        example_selector=selector,
        example_prompt=ChatPromptTemplate([("human", "{input}"), ("ai", "{code}")]),
        input_variables=["input"],
    )
    chat = ChatPromptTemplate([few_shot, ("human", "{input}")])
    contents = [one.content for one in chat.invoke({"input": "a {query}"}).to_messages()]
    assert sorted(contents) == sorted(["a {query}", *(v for one in PROGRAMS for v in one.values())])

    def examples(variables):
        return "\n".join(f"{e['input']}: {e['code']}" for e in selector.select_examples(variables))

    template = PromptTemplate.from_template("{examples}\n{input}:")
    text = (RunnablePassthrough.assign(examples=examples) | template).invoke({"input": "{q}"}).text
    assert sorted(text.splitlines()) == sorted(["{q}:", *(": ".join(e.values()) for e in PROGRAMS)])


def test_with_target_key_other_fields_make_no_difference():
    plain = list(map(vars, scan_rows(300)))
    noisy = [{**one, "id": n, "created": f"2020-{n % 12}"} for n, one in enumerate(plain)]

    def chosen(examples, **more):
        selector = ExampleSelector(examples[20:], "forecast", k=4, **more)
        return [[e["input"] for e in selector.select_examples(one)] for one in plain[:20]]

    assert chosen(noisy, target_key="target") == chosen(plain) != chosen(noisy)
    with pytest.raises(ValueError, match="no 'sql' among input, target"):
        chosen(plain, target_key="sql")


def same_id(example, variables):
    return example["id"] == variables["id"]


def test_filtering_removing_and_pickling():
    twin = {**EXAMPLES[0], "id": 3}
    selector = ExampleSelector(
        [*EXAMPLES, twin], "cover", input_key="q", target_key="a", where=same_id, k=2
    )
    selector.remove_example(EXAMPLES[0])
    selector = pickle.loads(pickle.dumps(selector))
    found = [selector.select_examples({"q": "red owl", "id": number}) for number in (1, 2, 3)]
    assert found == [[], [EXAMPLES[1]], [twin]]
    with pytest.raises(ValueError, match="the pool has no example"):
        selector.remove_example(EXAMPLES[0])


def test_an_async_where_is_refused():
    async def never(example, variables):
        return False

    selector = ExampleSelector(EXAMPLES, "cover", input_key="q", where=never, k=1)
    with pytest.raises(ValueError, match="where must return True or False"):
        selector.select_examples({"q": "list the owls"})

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


OF_THE_COLUMN = (Role.ITEMS, Role.KIND, Role.POOL)
OF_THE_METHOD = (Role.SELECTION, Role.SEED, Role.METHOD_VERSION, Role.STEPS)
OF_THE_MODEL = (Role.ADAPTATION, Role.MODEL, Role.CHECKPOINT)
AFTER_SELECTION = (Role.STEPS, Role.PROMPT, Role.ADAPTATION)
OF_A_SUCCESSOR = (Role.METHOD_VERSION, Role.CHECKPOINT)

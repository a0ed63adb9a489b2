"""What the name of a file, a folder or a key says: a seat, a stage of training, a run, and other words."""

import re
from dataclasses import dataclass, field

WEIGHT_SUFFIXES = ("pt", "pth", "th", "ckpt", "safetensors", "h5", "hdf5", "keras", "onnx", "index")
_SUFFIXES = re.compile(rf"(\.({'|'.join(WEIGHT_SUFFIXES)}|weights|tar|pkl|pickle|npz|bin|zip|dat))+$", re.IGNORECASE)
_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?|[A-Z]+(?![a-z])|[A-Z]?[^\W0-9_A-Z]+")

# Each word for an agent, with the simulator's own word or side for it.
_ROLES = {
    **{word: word for word in ("agent", "adversary", "speaker", "listener", "alice", "bob", "eve", "good")},
    **dict.fromkeys(("adv", "adversaries", "predator", "predators", "pred", "pursuer", "chaser"), "adversary"),
    **dict.fromkeys(("prey", "preys", "evader"), "good"),
    **dict.fromkeys(("leadadversary", "leader", "lead"), "leadadversary"),
    "player": "agent",
}
_STAGE_WORDS = {
    *("ep", "eps", "episode", "episodes", "epoch", "epochs", "step", "steps", "timestep", "timesteps", "frames"),
    *("it", "iter", "iteration", "update", "updates", "checkpoint", "ckpt", "chkpt", "snapshot"),
}
_RUN_WORDS = {"run", "seed", "trial", "rep", "repeat", "number"}
_MARKS = {"final": "final", "last": "final", "latest": "final", "best": "best"}
_MULTIPLES = {"k": 10**3, "m": 10**6}
# These say that there are weights, and not whose.
_GENERAL_WORDS = {
    *("model", "models", "checkpoint", "checkpoints", "ckpt", "ckpts", "chkpt", "weights", "params", "parameters"),
    *("state", "dict", "save", "saves", "saved", "trained", "incremental", "files", "tmp", "run", "runs"),
    *("net", "nets", "network", "networks", "actor", "actors", "policy", "policies", "pi", "q", "qnet", "local"),
}
# A number after one of these is its value.
_SETTING_WORDS = {
    *("lr", "gamma", "tau", "alpha", "beta", "noise", "hidden", "units", "dim", "size", "layers", "batch", "bs"),
    *("n", "v", "agents", "landmarks", "obstacles", "ratio", "buffer", "clip"),
}
_ALGORITHM = re.compile(r"(ma|ha|i)?(ddpg|td3|sac|ppo|dqn|a2c|ql|ac)|w?qmix|vdn|coma|rmappo")
_NO_ACTOR = re.compile(r"\w*(critic|target)\w*|targ|tgt|opt|optim\w*|mixer|scheduler|replay|buffer[0-9]*")
_SCORE_WORDS = {"reward", "rew", "score", "return", "r", "avg", "mean"}
_GROUPED_STAGE = re.compile(rf"((?:{'|'.join(_STAGE_WORDS)})[_-]?)([0-9]{{1,3}}(?:[_,][0-9]{{3}})+)(?![0-9.])", re.I)
_POWER_OF_TEN = re.compile(
    rf"((?<![a-z0-9.])|{'|'.join(_STAGE_WORDS)})([0-9](?:\.[0-9]+)?e\+?0?[3-9])(?![a-z0-9])", re.I
)
_SEAT_WITH_A_WORD = re.compile(rf"({'|'.join(_ROLES)})[_-]?number", re.I)
MOST_SEAT_NUMBER = 49


@dataclass
class Label:
    """The parts of a name.

    >>> read_label("adversary_2_actor_ep35000.pt")
    Label(role='adversary', seat=2, stage=35000, mark='', run='', bare=[], words=['actor'])
    >>> label = read_label("MATD3_seed3_lr0.01_3000k")
    >>> label.own_words, label.run, label.stage
    (('matd3', 'lr0.01'), 'seed3', 3000000)
    """

    role: str = ""
    seat: int | None = None
    stage: int | None = None
    # "final" or "best", where a word stands for the stage.
    mark: str = ""
    run: str = ""
    # Whole numbers that no word explains. Only their neighbours can show what they count.
    bare: list[int] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    score: float | None = field(default=None, repr=False)

    @property
    def own_words(self) -> tuple[str, ...]:
        """The words that can tell one model from another."""
        return tuple(word for word in self.words if word not in _GENERAL_WORDS)

    @property
    def method(self) -> tuple[str, ...]:
        """The words that name an algorithm, or give a setting's value."""
        return tuple(word for word in self.words if _ALGORITHM.fullmatch(word) or _is_setting(word))

    @property
    def kind(self) -> str:
        """The simulator's word for the role: adversary for predator."""
        return _ROLES.get(self.role, "")

    @property
    def seat_name(self) -> str:
        """Such as adversary_1, adversary or 1. It is empty where the name has no seat."""
        return "_".join(filter(None, [self.role, "" if self.seat is None else str(self.seat)]))

    @property
    def is_no_actor(self) -> bool:
        """Whether it names a critic, a target, an optimiser or the like. An actor-critic holds an actor."""
        found = {word for word in self.words if _NO_ACTOR.fullmatch(word)}
        return bool(found - {"actorcritic", *(["critic"] if "actor" in self.words else [])})


def read_label(name: str) -> Label:
    """Take a name apart."""
    name = _with_plain_numbers(name)
    label, tokens = Label(), list(_TOKEN.finditer(name))
    texts = [token[0].lower() for token in tokens]
    for place, text in enumerate(texts):
        before, after = texts[max(place - 2, 0) : place], texts[place + 1 : place + 3]
        start = tokens[place].start()
        is_negative = re.search(r"(^|[\W_])-$", name[max(start - 2, 0) : start]) is not None
        if text[0].isdigit() and (is_negative or _is_a_score(text, before, after)):
            label.score = -float(text) if is_negative or name[start - 1] == "-" else float(text)
            while label.words and label.words[-1] in _SCORE_WORDS:
                label.words.pop()
        elif text[0].isdigit():
            is_joined = place > 0 and tokens[place - 1].end() == tokens[place].start()
            _add_number(label, text, before[-1] if before else "", after, is_joined)
        elif text in _ROLES and not _is_in_a_scenario(text, before, after):
            label.role = text if label.role in ("", "agent") else label.role
        elif text in _MARKS:
            label.mark = _MARKS[text]
        elif not _belongs_to_a_number(text, before, after):
            label.words.append(text)
    return label


def is_named_as_statistics(label: Label) -> bool:
    """Whether a name is one for the mean or the spread with which a trainer scales observations."""
    words = set(label.words)
    is_a_scaler = any(re.fullmatch(r"rms|scaler|(vec)?normali[sz]\w+", word) for word in words)
    is_of_observations = words & {"obs", "ob", "observation", "state", "input"}
    is_a_statistic = is_of_observations and words & {"mean", "std", "var", "norm", "stats", "scale"}
    return bool(is_a_scaler or is_a_statistic) and not words & {"reward", "ret", "return", "value"}


def stage_named(text: str) -> int | None:
    """The stage that a user means by 35000, ep35000 or step_35k, if it is one."""
    label = read_label(text)
    stages = [*label.bare, *([] if label.stage is None else [label.stage])]
    return (
        stages[0] if len(stages) == 1 and not (label.words or label.role or label.run or text.startswith("-")) else None
    )


def _with_plain_numbers(name: str) -> str:
    """Without its suffix, and with step_1000000 for step_1_000_000 and step_1e6, and agent_1 for agent_number_1."""
    name, is_a_file = _SUFFIXES.subn("", name)
    name = _GROUPED_STAGE.sub(lambda match: match[1] + re.sub("[_,]", "", match[2]), name)
    # A folder called 1e6 is as often an experiment of that length.
    if is_a_file:
        name = _POWER_OF_TEN.sub(lambda match: f"{match[1]}{float(match[2]):.0f}", name)
    return _SEAT_WITH_A_WORD.sub(r"\1", name)


def _add_number(label: Label, text: str, before: str, after: list[str], is_joined: bool) -> None:
    unit = after[0] if after else ""
    is_whole = text.isdigit()
    if before in _SETTING_WORDS or (is_joined and not _takes_a_number(before)):
        label.words.append((label.words.pop() if label.words[-1:] == [before] else "") + text)
    elif is_whole and before in _RUN_WORDS:
        label.run = f"{label.run}_{before}{int(text)}".lstrip("_")
    elif is_whole and before in _ROLES and label.role and label.seat is None and int(text) <= MOST_SEAT_NUMBER:
        label.seat = int(text)
    elif unit in _MULTIPLES and "e" not in text:
        label.stage = round(float(text) * _MULTIPLES[unit])
    elif is_whole and (before in _STAGE_WORDS or (unit in _STAGE_WORDS and not "".join(after[1:]).isdigit())):
        label.stage = int(text)
    elif is_whole and (unit not in _SETTING_WORDS or _is_number(after[1:])):
        label.bare.append(int(text))
    else:
        label.words.append(text)


def _is_a_score(text: str, before: list[str], after: list[str]) -> bool:
    """A number after a word for one, or a fraction that no word of the model's own can be naming."""
    last = before[-1] if before else ""
    is_unnamed = last in _GENERAL_WORDS or last in _MARKS or _is_number([last] if last else [])
    return last in _SCORE_WORDS or ("." in text and is_unnamed and not set(after[:1]) & set(_MULTIPLES))


def _takes_a_number(word: str) -> bool:
    return any(word in words for words in (_ROLES, _STAGE_WORDS, _RUN_WORDS, _GENERAL_WORDS, _MARKS))


def _belongs_to_a_number(word: str, before: list[str], after: list[str]) -> bool:
    if word in _STAGE_WORDS or word in _MULTIPLES:
        is_unit = _is_number(before[-1:]) or (bool(before) and before[-1] in _MULTIPLES)
        return is_unit or (word in _STAGE_WORDS and _is_number(after))
    return word in _RUN_WORDS and _is_number(after)


def _is_number(texts: list[str]) -> bool:
    return bool(texts) and texts[0][0].isdigit()


def _is_in_a_scenario(word: str, before: list[str], after: list[str]) -> bool:
    """simple_adversary and speaker_listener name no seat."""
    pairs = {(*before[-1:], word), (word, *after[:1])}
    return before[-1:] == ["simple"] or bool(pairs & {("speaker", "listener"), ("predator", "prey")})


def _is_setting(word: str) -> bool:
    stem = word.rstrip("0123456789.e-")
    return word[-1].isdigit() and stem != "v" and any(known.rstrip("e") == stem for known in _SETTING_WORDS)

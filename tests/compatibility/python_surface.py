"""Lists the public surface of the Python package and of the command, one fact a line.

Adding a name, an optional argument or a flag only adds lines. Run it to rewrite the record.
"""

import argparse
import enum
import importlib
import inspect
import pkgutil
from pathlib import Path

import ferrule
from ferrule.cli import COMMANDS

RECORD = Path(__file__).with_name("python.txt")
PLAIN = (bool, int, float, str, type(None))
# Python adds these to classes, and which it adds depends on its version.
IMPLICIT = {"__init__", "__new__", "__del__", "__repr__", "__replace__", "__annotate_func__"}


def function_facts(name, function):
    parameters = inspect.signature(function).parameters.values()
    parameters = [each for each in parameters if each.name not in {"self", "cls"}]
    named = [
        each for each in parameters if each.kind not in {each.VAR_POSITIONAL, each.VAR_KEYWORD}
    ]
    required = [each.name for each in named if each.default is each.empty]
    yield f"{'async ' * inspect.iscoroutinefunction(function)}{name}({', '.join(required)})"
    for position, each in enumerate(parameters):
        if each not in named:
            yield f"{name}: {each.kind.description}"
        elif each.default is not each.empty:
            place = "keyword" if each.kind is each.KEYWORD_ONLY else f"position {position}"
            default = repr(each.default) if type(each.default) in PLAIN else "..."
            yield f"{name}: {each.name}={default}, {place}"


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "ferrule"


def member_facts(name, member):
    member = getattr(member, "__func__", member)
    if inspect.isfunction(member):
        yield from function_facts(name, member)
    else:
        yield name
        if isinstance(member, property) and member.fset is not None:
            yield f"{name} can be set"


def class_facts(name, kind):
    yield f"class {name}"
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in kind)
        return
    bases = [base.__name__ for base in kind.__mro__[1:-1] if "_native" not in base.__module__]
    yield from (f"{name} is a {base}" for base in bases)
    for constructor in ("__new__", "__init__"):
        function = inspect.getattr_static(kind, constructor)
        if is_ours(getattr(function, "__func__", function)) and is_public_constructor(kind):
            yield from member_facts(name, function)
    fields = inspect.get_annotations(kind)
    yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
    for key, member in vars(kind).items():
        is_special = key.startswith("__") and inspect.isfunction(member) and key not in IMPLICIT
        if is_special:
            yield f"{name}.{key}"
        elif not key.startswith("_"):
            yield from member_facts(f"{name}.{key}", member)


def is_public_constructor(kind):
    """Some objects are only ever handed out, and their classes may gain required fields."""
    handed_out = hasattr(kind, "__dataclass_fields__") and kind.__dataclass_params__.frozen
    return not handed_out and "_native" not in str(inspect.signature(kind.__init__))


def module_facts(module):
    for key in module.__all__:
        name, thing = f"{module.__name__}.{key}", getattr(module, key)
        yield from class_facts(name, thing) if inspect.isclass(thing) else member_facts(name, thing)


def command_facts(name, command):
    parser = argparse.ArgumentParser(add_help=False)
    command.add_arguments(parser)
    yield f"ferrule {name}: needs {[each.dest for each in parser._actions if each.required]}"
    for action in parser._actions:
        for flag in action.option_strings or [action.dest.upper()]:
            yield f"ferrule {name} {flag}: default {action.default!r}"
            yield from (f"ferrule {name} {flag} {choice}" for choice in action.choices or ())


def surface():
    names = [each.name for each in pkgutil.iter_modules(ferrule.__path__)]
    public = [name for name in names if not name.startswith(("_", "lib")) and name != "cli"]
    modules = [ferrule, *(importlib.import_module(f"ferrule.{name}") for name in public)]
    facts = {fact for module in modules for fact in module_facts(module)}
    return facts | {fact for each in COMMANDS.items() for fact in command_facts(*each)}


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(surface())))

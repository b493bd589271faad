"""One interpreter's named objects, and the commands through which Tcl calls them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pyjanus.errors import JanusError, UnknownName, did_you_mean, quoted
from pyjanus.objects.base import JanusObject, type_name
from pyjanus.tcl.binder import BINDINGS, UNIVERSAL
from pyjanus.tcl.dispatch import Callee, Dispatcher
from pyjanus.tcl.engine import Engine
from pyjanus.tcl.paths import AccessRoute, Shadowed, find_route, leading_name

MAX_ROUTES = 20_000
"""Access paths that are remembered at one time. Further ones work too, but are resolved at each call."""

SHARED_NAME = "dict"
_FIRST_INDEX = re.compile(r"([^:(]+\.\w+)\((\d+)\)((?:\..*)?)")


class Registry:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.objects: dict[str, Any] = {}
        self.scripts: dict[str, Any] = {}
        """The Script behind each proc that was made for one."""
        self.defaults: dict[type, dict[str, Any]] = {}
        """What `Type configure` has set, for objects made afterwards."""
        self._names: dict[int, str] = {}
        self._routes: dict[str, dict[str, Callee]] = {}
        """Under each object's name, the access paths that start from it."""
        self._route_n = self._uncached_calls = 0
        self._dispatchers: dict[type, Dispatcher] = {}
        engine.define_guarded("::pyjanus::bindPath", self._bind_path)
        engine.define_guarded("::pyjanus::renamed", self._renamed)
        engine.define_guarded("::pyjanus::hasMethod", self._has_method)
        engine.define("::pyjanus::call", self._call_uncached)

    def add(self, name: str, target: Any) -> None:
        """Give an object a name, which an older object then loses."""
        self.check_name(name)
        if name in self.objects:
            self.remove(name)
        self._enter(name, target)

    def check_name(self, name: str) -> None:
        if not name or name.startswith(("-", ":")) or "::" in name:
            raise JanusError(f'{quoted(name)} cannot name an object: names do not start with "-" or ":", or have "::"')
        # Paths such as "a.b.c" led through the object "a" until now, but will start at "a.b".
        self._drop_routes(leading_name(name, self._routes) or "")
        taken = name not in self.objects and self.engine.call(
            "::pyjanus::own", "namespace", "which", "-command", "::" + name
        )
        if taken and name != SHARED_NAME:
            raise JanusError(f"{quoted(name)} is already a Tcl command; give the object another name")

    def remove(self, name: str) -> None:
        self._forget(name)
        if name == SHARED_NAME:
            self.engine.call("::pyjanus::shareDict", 0)
        else:
            self.engine.undefine(name)

    def clear(self) -> None:
        for table in (self.objects, self.scripts, self._names, self._routes, self._dispatchers):
            table.clear()

    def is_path(self, word: str) -> bool:
        return self._root_of(word.removeprefix("::")) is not None

    def resolve(self, path: str) -> Any:
        """The object that a name or an access path stands for."""
        path = path.removeprefix("::")
        if path in self.objects:
            return self.objects[path]
        if (root := self._root_of(path)) is None:
            raise UnknownName(f"there is no object {quoted(path)}{did_you_mean(path, self.objects)}")
        try:
            # A loop over a long list's items remembers the way to the list.
            match = _FIRST_INDEX.fullmatch(path)
            if match and match.end(1) > len(root) and (items := self._remembered(root, match[1])):
                item = items.find()[int(match[2])]
                return find_route(item, match[3]).target if match[3] else item
            if callee := self._remembered(root, path):
                return callee.find()
        except (LookupError, AttributeError, TypeError, JanusError):
            pass  # a new search words the error
        return self._route(root, path).target

    def has(self, target: Any) -> bool:
        return id(target) in self._names

    def name_of(self, target: Any) -> str:
        """A command for the object. One that has none, as after `destroy`, is given one."""
        if id(target) not in self._names:
            names = (name for name, known in self.objects.items() if known is target)
            if name := next(names, ""):
                self._names[id(target)] = name
            else:
                self.add(next(self._free_names(type_name(type(target)))), target)
        return self._names[id(target)]

    def _enter(self, name: str, target: Any) -> None:
        self.objects[name] = target
        self._names.setdefault(id(target), name)
        if isinstance(target, JanusObject) and not target.name:
            with suppress(AttributeError):  # a view has no room for a name
                target.name = name  # type: ignore[misc]
        if name == SHARED_NAME:
            self.engine.call("::pyjanus::shareDict", 1)
        else:
            self.engine.define(name, self._dispatcher(type(target)).command(Callee(name, target)))
            self.engine.call("trace", "add", "command", name, ("rename", "delete"), "::pyjanus::renamed")

    def _free_names(self, kind: str) -> Iterator[str]:
        first = len(self.objects)
        return (name for n in range(first, 2 * first + 1) if (name := f"{kind}#{n}") not in self.objects)

    def _root_of(self, path: str) -> str | None:
        return leading_name(path, self.objects) if len(path) < 1000 else None

    def _route(self, root: str, path: str) -> AccessRoute:
        try:
            return find_route(self.objects[root], path[len(root) :])
        except JanusError as error:
            raise UnknownName(f"{path}: {error}") from None

    def _bind_path(self, word: str) -> tuple[str, ...]:
        """The command prefix that calls an access path; empty when the word is not one."""
        path = word.removeprefix("::")
        if (root := self._root_of(path)) is None:
            return ()
        if "::" in path or not (callee := self._remembered(root, path)):
            return "::pyjanus::call", path
        callee.is_command = True
        self.engine.define(path, self._dispatcher(type(self.resolve(path))).command(callee))
        return (path,)

    def _remembered(self, root: str, path: str) -> Callee | None:
        """None if there is no room for the path."""
        if callee := self._routes.get(root, {}).get(path):
            return callee
        if self._route_n >= MAX_ROUTES and ("(" in path or ":" in path):
            # Evicting at once would make every call of a longer loop pay for a new command.
            self._uncached_calls += 1
            if self._uncached_calls < 50 * MAX_ROUTES:
                return None
            self._uncached_calls = 0
            for each in list(self._routes):
                self._drop_routes(each)
        route = self._route(root, path)
        callee = Callee(path, walk=self._walker(root, path, route)) if route.steps else Callee(path, route.target)
        self._route_n += 1
        self._routes.setdefault(root, {})[path] = callee
        return callee

    def _walker(self, root: str, path: str, route: AccessRoute) -> Callable[[], Any]:
        _, start, steps = route

        def walk() -> Any:
            target = start
            try:
                for step in steps:
                    target = step(target)
            except Shadowed:
                return self._route(root, path).target
            return target

        return walk

    def _dispatcher(self, cls: type) -> Dispatcher:
        return self._dispatchers.get(cls) or self._dispatchers.setdefault(cls, Dispatcher(cls, self))

    def _call_uncached(self, path: str, *words: str) -> Any:
        try:
            target = self.resolve(path)
        except BaseException as error:
            return self.engine.fail(error)
        return self._dispatcher(type(target)).command(Callee(path, target))(*words)

    def parse_and_call(self, path: str, target: Any, words: tuple[str, ...]) -> Any:
        binding = BINDINGS[type(target)]
        if not words:
            return self.parse_and_call(path, target, ("puts",)) if isinstance(target, JanusObject) else target
        if words == (":",):
            return find_route(target, ":").target.puts()
        if words[-1] == "-help" and len(words) <= 2:
            from pyjanus.tcl.help import describe

            return describe(binding, *words[:-1])
        method = binding.method_name(words[0])
        if method == "configure":
            result = binding.configure(target, words[1:], self)
        elif method in UNIVERSAL:
            return self._type_or_destroy(path, target, method, words)
        else:
            result = binding.call(target, method, words[1:], self)
        self._dispatcher(type(target)).count(method, words)
        return result

    def _type_or_destroy(self, path: str, target: Any, method: str, words: tuple[str, ...]) -> str | None:
        if len(words) > 1:
            raise JanusError("wrong arguments: expected none")
        if method == "type":
            return type_name(type(target))
        if path not in self.objects:
            raise JanusError("only a whole object can be destroyed; a set's items go with its method delete")
        self.remove(path)
        return None

    def _has_method(self, name: str, word: str) -> int:
        return int(any(method.startswith(word) for method in BINDINGS[type(self.objects[name])].methods))

    def _renamed(self, old: str, new: str, operation: str) -> None:
        """Follow Tcl's `rename`, and a proc that takes an object's name."""
        old, new = old.removeprefix("::"), new.removeprefix("::")
        if old in self.objects:
            target = self.objects[old]
            self._forget(old)
            if new:
                self.engine.undefine(new)
                self._drop_routes(leading_name(new, self._routes) or "")
                self._enter(new, target)

    def _forget(self, name: str) -> None:
        target = self.objects.pop(name)
        self.engine.forget_frames()
        if self._names.get(id(target)) == name:
            del self._names[id(target)]
        self._drop_routes(name)

    def _drop_routes(self, root: str) -> None:
        for path, callee in self._routes.pop(root, {}).items():
            self._route_n -= 1
            if callee.is_command:
                self.engine.undefine(path)

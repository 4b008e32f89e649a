"""Random programs that share their objects with a random library, which is not recorded.

The library keeps the objects, and each of its methods changes one later, by any statement that a
program could use. `programs/random_library.py` has the further names that the templates need.
"""

import re

from harness.random_programs import (
    HIDDEN,
    KNOWN,
    ROLES,
    SMALL_SIZES,
    Writer,
    roles_of,
    templates,
)

# More ways for a variable to start. The last two roles need one before them.
LIBRARY_ROLES = {
    "l": "collections.UserList(range($Z))|list(range($Z))",
    "d": "collections.UserDict.fromkeys(range($Z), 0)|collections.Counter(range($Z))"
    "|collections.ChainMap(dict.fromkeys(range($Z), 0), {'a': 1})|Settings(a=$N)|Dotted(a=$N)"
    "|dict.fromkeys(map(str, range($Z)), 0)",
    "o": "Record($N)|SlottedRecord($N)|types.SimpleNamespace(a=$N)|Cached($N)|module()|Dotted(a=$N)"
    "|widened(Box($N), $Z)|Box($N)|Slotted($N)|OwnDict(a=$N)",
    "a": "array.array('i', range($Z))|array.array('d', range($Z))",
    "w": "filled(queue.Queue(), $Z)|filled(queue.LifoQueue(), $Z)|filled(queue.PriorityQueue(), 2)",
    "v": "memoryview($b)|memoryview($a)|memoryview($b)[::-1]|lent($b)|lent($a)",
    "r": "logger(Appender($l))|logger(buffering($l))|logger(Queuer($w))",
}
# The standard library, the routes that only reflection has, and callbacks in mid-operation.
STANDARD = """
$l.extend(map(peek, [$V, $V])) | $l.sort(key=peek) if len($l) < 6 else $l.sort(reverse=True)
$l[:1] = map(peek, [$V, $V]) | $l += map(peek, [$V, $V]) | del $l[::2] | $l[0] = $V | $l[1] = $V
type($l) is Doubling or random.Random(0).shuffle($l)
$l[:] = copy.deepcopy($l[:2]) | $l.__delitem__($I) | $l.data = [$V]
$l.__imul__(0) | heapq.heappush($l, $H) | bisect.insort(x=$H, a=$l) | type($l).append($l, $V)
with contextlib.redirect_stdout(types.SimpleNamespace(write=$l.append)): print($S)
with contextlib.ExitStack() as k: k.callback($l.pop); k.callback(peek); k.callback($l.append, $V)
mock.Mock(side_effect=$l.append)($V) | $l[0], $l[-1] = $l[-1], $l[0] | $l[-1] += 1
$d.update(zip([$K, $K], map(peek, [$V, $V]))) | $d.update([$K, $K]) | $d.subtract([$K])
$d.move_to_end($K, last=False) | $d.popitem(last=False) | $d.maps.insert(0, {$K: $V})
$d.new_child().parents[$K] = $V | $d.data[$K] = $V | $d.a = $V | $d += collections.Counter([$K])
dict.__setitem__($d, $K, $V) | $d.__init__(a=$V) | exec('a = v', {'v': $V}, $d) | $d['a'] = $V
$s.update(map(peek, [$K, $K])) | $s.__init__([$K]) | $s.difference_update(map(peek, [0, 1]))
$q.extend(map(peek, [$V, $V])) | $q.clear() | $q *= 1 + (len($q) < 9) | $q.__init__([$V])
$b.extend(map(peek, [1, 2])) | $b.clear() | $b.remove(1) | $b[::2] = bytes(len($b[::2]))
struct.pack_into('B', $b, 0, 200) | io.BytesIO(b'xy').readinto($b) | $b.__init__(b'new')
bisect.insort($h, $H, key=peek) | bisect.insort_left($h, x=$H) | heapq.heapify($p) | $p.sort()
x = $o.c | setattr($o, '$A', $V) | object.__delattr__($o, 'a') | $o.__setattr__('$A', $V)
type.__setattr__($o, 'a', $V) | type($o).a.__set__($o, $V) | type($o).a.__delete__($o)
del vars($o)['a'] | vars($o).pop('a') | exec('a = v', {'v': $V}, vars($o)) | $o.__init__($V)
$o.__class__ = Cached | $o = copy.copy($o) | $o.a = $V | $o.a = [$V]; peek(); $o.a.append($V)
$a.append(7) | $a.pop() | $a[$I] = 9 | del $a[$I] | $a.extend(map(peek, [1, 2])) | $a.reverse()
$a.insert($I, 4) | $a.byteswap() | $a += $a[:2] | $a *= len($a) < 9 | $a[:1] = $a[-2:]
$a.fromlist([5]) | $a.frombytes(bytes(8)) | $a.remove(1) | struct.pack_into('B', $a, 0, 77)
$v[$I] = 8 | $v[0] += 1 | $v[:1] = $v[-1:] | $v[-1] = 3 | $v.cast('B')[0] = 6 | $v.release()
$w.put($H) | $w.put_nowait($V) | $w.get_nowait() | $w.get(False) | $w.task_done() | $w.queue.clear()
$r.warning($S) | $r.error('%s', $N) | $r.handlers[0].flush()
space['shared'] = $V | exec('global shared; shared = v', space, {'v': $V}) | del space['shared']
global_setter(space)($V) | cell_setter(peek)($V) | peek.__closure__[0].cell_contents = $V
"""
# A change, and what undoes it.
UNDONE = """
$l.append($V) ~ $l.pop() | $l.insert(0, $V) ~ del $l[0] | $l.reverse() ~ $l.reverse()
k = $l[0]; $l[0] = $V ~ $l[0] = k | k = $l[-1]; $l[-1] = $V ~ $l[-1] = k | $l += [$V] ~ del $l[-1:]
k = $l[:]; $l.clear() ~ $l.extend(k) | k = $l[:1]; $l[:1] = [$V, $V] ~ $l[:2] = k
k = $l.pop() ~ $l.append(k) | $l[1] += 1 ~ $l[1] -= 1
k = contextlib.ExitStack(); $l.append($V); k.callback($l.pop) ~ k.close()
$d['new'] = $V ~ del $d['new'] | k = $d[0]; $d[0] = $V ~ $d[0] = k | $d[1] += 1 ~ $d[1] -= 1
$d.setdefault('new', $V) ~ $d.pop('new') | $d |= {'new': $V} ~ $d.popitem()
k = next(iter($d)); $d.move_to_end(k) ~ $d.move_to_end(k, last=False)
$d.update([0]) ~ $d.subtract([0]) | $d.maps.insert(0, {'a': $V}) ~ $d.maps.pop(0)
k = mock.patch.dict($d, {$K: $V}); k.start() ~ k.stop()
k = mock.patch.dict($d, clear=True); k.start() ~ k.stop()
$s.add(-5) ~ $s.remove(-5) | $s ^= {0} ~ $s ^= {0} | $s |= {-5} ~ $s -= {-5}
$q.append($V) ~ $q.pop() | $q.rotate(1) ~ $q.rotate(-1) | k = $q.popleft() ~ $q.appendleft(k)
k = $q[0]; $q[0] = $V ~ $q[0] = k | $b[0] ^= 1 ~ $b[0] ^= 1 | $b += b'z' ~ $b.pop()
heapq.heappush($h, -9) ~ heapq.heappop($h) | bisect.insort($h, -9) ~ $h.remove(-9)
k = $o.a; $o.a = $V ~ $o.a = k | $o.b = $V ~ del $o.b | $o.a += 1 ~ $o.a -= 1
k = $o.a; setattr($o, 'a', $V) ~ setattr($o, 'a', k) | k = $o.a; del $o.a ~ $o.a = k
k = $o.a; object.__setattr__($o, 'a', $V) ~ object.__setattr__($o, 'a', k)
k = $o.a; vars($o)['a'] = $V ~ vars($o)['a'] = k | x = $o.c ~ del $o.c
k = $o.__dict__; $o.__dict__ = {'a': $V} ~ $o.__dict__ = k
k = type($o); $o.__class__ = Cached ~ $o.__class__ = k
k = mock.patch.object($o, 'a', $V); k.start() ~ k.stop()
k = mock.patch.multiple($o, a=$V, b=$V, create=True); k.start() ~ k.stop()
sys.modules['shop'] = $o; k = mock.patch('shop.a', $V); k.start() ~ k.stop()
$a.append(7) ~ $a.pop() | $a[0] += 1 ~ $a[0] -= 1 | $a.byteswap() ~ $a.byteswap()
$v[0] += 1 ~ $v[0] -= 1 | $w.put(0) ~ $w.get_nowait(); $w.task_done()
$r.warning($S) ~ $r.handlers[0].retract()
k = mock.patch.dict(space, shared=$V); k.start() ~ k.stop()
k = space['shared']; global_setter(space)($V) ~ global_setter(space)(k)
k = peek.__closure__[0].cell_contents; cell_setter(peek)($V) ~ cell_setter(peek)(k)
"""
# How a program runs the library's method number `#`. Most of these lines seem only to read.
ENTRIES = """
lib.change#() | lib.change#() | apply(lib.change#) | functools.partial(lib.change#)() | poke(#)
poke(#) | x = lib.read# | x = lib[#] | x = # in lib | x = lib + # | x = f'{lib:#}'
in_thread(lib.change#) | x = next(map(poke, [#])) | x = Will(lib.change#); x = None
"""
# How the library reaches what it keeps, and what lets it assign to that.
KEEPING = {
    "closure": ("{}", "nonlocal"),
    "global": ("kept_{}", "global"),
    "attribute": ("self.{}", None),
    "far": ("self.far[0]['key'][0][0][0].{}", None),
}
LARGE_SIZES = [40, 130, 300, 300, 600]


def table(text):
    return [(template, roles_of(template)) for template in templates(text)]


# A library's frame holds its arguments longer, so finalisers would run at other steps.
OWN_STATEMENTS = [
    (template, roles)
    for template, roles in table(KNOWN) + table(HIDDEN)
    if roles and not any(name in template for name in ("Mortal", "count("))
]
STANDARD_STATEMENTS, PAIRS = table(STANDARD), table(UNDONE)


class SharingWriter(Writer):
    """Writes the program to `lines`, and the library's methods to `methods`."""

    def __init__(self, seed):
        super().__init__(seed, only_known=False)
        self.choose_variables()
        self.keeping = self.random.choice(list(KEEPING))
        self.is_made_by_library = self.keeping == "attribute" and self.random.random() < 0.4
        self.kept = [names[0] for names in self.variables.values()]
        self.names = ["n", "x", "g", "k", "z", *([] if self.is_made_by_library else self.kept)]
        self.statements = self.usable(OWN_STATEMENTS)
        self.standard, self.pairs = self.usable(STANDARD_STATEMENTS), self.usable(PAIRS)
        self.loops = ["for n in range(2):"]
        self.methods, self.changes = [], 0

    def choose_variables(self):
        roles = {self.random.choice("lldddoosqbhpaw"), self.random.choice("ldooo")}
        self.starts = {}
        for role in sorted(roles):
            starts = "|".join(filter(None, [ROLES.get(role), LIBRARY_ROLES.get(role)]))
            self.starts[role] = self.random.choice(starts.split("|"))
        for role, chance in [("v", 0.6), ("r", 0.25)]:
            usable = [one for one in LIBRARY_ROLES[role].split("|") if roles_of(one) <= roles]
            if usable and self.random.random() < chance:
                self.starts[role] = self.random.choice(usable)
        self.roles = set(self.starts)
        self.variables = {role: [f"{role}0"] for role in self.starts}
        # The oracle reads every item at every step, so at most one is large.
        large = self.random.choice(sorted(roles)) if self.random.random() < 0.25 else None
        sizes = {role: LARGE_SIZES if role == large else SMALL_SIZES[1:] for role in self.starts}
        self.making = self.make({role: self.random.choice(sizes[role]) for role in self.starts})
        self.making_twins = self.make(dict.fromkeys(self.starts, 3))

    def make(self, sizes):
        return "; ".join(
            self.fill(f"{role}0 = {start}".replace("$Z", str(sizes[role])))
            for role, start in self.starts.items()
        )

    def filler(self, letter):
        """Conditions take the length of a list, which a program may not have."""
        return "[n]" if letter == "l" and "l" not in self.roles else super().filler(letter)

    def in_library(self, template):
        """The text of a statement in a method. Its values call back only through `peek`."""
        own = self.variables
        self.variables = {role: [KEEPING[self.keeping][0].format(f"{role}0")] for role in own}
        text = self.fill(template).replace("Box(n)", "Record(n)").replace("same(n)", "peek(n)")
        self.variables = own
        return text

    def method(self, *parts):
        """Adds one that runs these templates, with a `yield` between. Returns number and text."""
        self.changes += 1
        place, keyword = KEEPING[self.keeping]
        body = [f"{keyword} {', '.join(map(place.format, self.kept))}"] if keyword else []
        body.append("n = 2; x = k = None")
        texts = list(map(self.in_library, parts))
        for index, text in enumerate(texts):
            body += ["yield"] * index
            # After a callback, what the recorder learned as the call began is out of date.
            body += ["peek()"] * (self.random.random() < 0.2)
            body += ["try:", f"    {text}", "except Exception: pass"]
            body += ["peek()"] * (self.random.random() < 0.1)
        self.methods += [f"def change{self.changes}(self):", *(f"    {line}" for line in body)]
        self.methods.append(f"read{self.changes} = property(change{self.changes})")
        return self.changes, " ~ ".join(texts)

    def attempt(self, depth, template):
        self.put(depth, "try:")
        self.put(depth + 1, re.sub(r"\bspace\b", "globals()", template))
        self.put(depth, "except Exception: pass")

    def any_statement(self):
        return self.random.choice(self.random.choice([self.statements, self.standard]))

    def change(self, depth):
        number, text = self.method(self.any_statement())
        entry = self.random.choice(templates(ENTRIES)).replace("#", str(number))
        self.put(depth, f"{entry}  # {text}")

    def meanwhile(self, depth, declaration):
        if depth < 3 and self.random.random() < 0.25:
            self.block(depth, 1, declaration)
        else:
            self.put(depth, "x = n")

    def change_and_restore(self, depth, declaration):
        """Any change becomes one that a later comparison cannot find."""
        restore = f"restore{self.changes}"
        self.put(depth, f"{restore} = lib.save()")
        self.change(depth)
        self.meanwhile(depth, declaration)
        self.put(depth, f"{restore}()")

    def change_and_undo(self, depth, declaration):
        parts = self.random.choice(self.pairs).split(" ~ ")
        way = self.random.randrange(4)
        if way == 0:
            self.attempt(depth, parts[0])
            self.meanwhile(depth, declaration)
            self.attempt(depth, parts[1])
            return
        number, text = self.method(*parts)
        if way == 1:
            self.put(depth, f"call_between(lib.change{number}(), peek)  # {text}")
            return
        head = "for x in lib.change#():" if way == 2 else "with managed(lib.change#):"
        self.put(depth, f"{head.replace('#', str(number))}  # {text}")
        self.meanwhile(depth + 1, declaration)

    def block(self, depth, length, declaration):
        for _ in range(length):
            match self.random.randrange(12):
                case 0 if depth < 2:
                    self.compound(depth, declaration)
                case 0 | 1 | 2:
                    self.attempt(depth, self.any_statement())
                case 3 | 4:
                    self.change(depth)
                case 5 | 6 | 7 | 8:
                    self.change_and_restore(depth, declaration)
                case _:
                    self.change_and_undo(depth, declaration)

    def program(self):
        depth, kept = int(not self.is_module), ", ".join(self.kept)
        self.put(0, "shared = 0")
        if not self.is_module:
            self.put(0, "def main():")
        self.put(depth, "n = 2; cell = 0; x = k = g = z = None")
        if self.is_made_by_library:
            self.put(depth, "def peek(value=None): return (cell, lib, value)[2]")
            self.put(depth, "lib = keep(globals(), peek, *make())")
            self.variables = {role: [f"lib.{role}0"] for role in self.variables}
        else:
            self.put(depth, self.making)
            self.put(depth, f"def peek(value=None, held=({kept},)): return (cell, value)[1]")
            self.put(depth, f"lib = keep(globals(), peek, {kept})")
        self.block(
            depth, 5, f"{'global' if self.is_module else 'nonlocal'} {', '.join(self.names)}"
        )
        if not self.is_module:
            self.put(0, "try: main()")
            self.put(0, "except Exception: pass")
        return "\n".join(self.lines) + "\n"

    def library(self):
        """It follows `program`. Warming up on twins specialises its code, and changes nothing."""
        kept, place = ", ".join(self.kept), KEEPING[self.keeping][0]
        by_name = ", ".join(f"{name}={name}" for name in self.kept)
        storing = {
            "closure": "pass",
            "global": f"globals().update({', '.join(f'kept_{v}={v}' for v in self.kept)})",
            "attribute": "; ".join(f"self.{name} = {name}" for name in self.kept),
            "far": f"self.far = [{{'key': [[(types.SimpleNamespace({by_name}),)]]}}]",
        }[self.keeping]
        lines = [
            "n = 2",
            f"def make(): {self.making}; return {kept},",
            f"def make_twins(): {self.making_twins}; return {kept},",
            f"def keep(space, peek, {kept}):",
            "    class Kept(Library):",
            "        __module__ = Library.__module__",
            f"        def store(self): {storing}",
            f"        def save(self): return saved({', '.join(map(place.format, self.kept))})",
            *(f"        {line}" for line in self.methods),
            "    return Kept()",
        ]
        if self.random.random() < 0.7:
            lines.append(f"warm_up(keep, make_twins(), {self.changes})")
        return "\n".join(lines) + "\n"


def program_and_library(seed):
    writer = SharingWriter(seed)
    return writer.program(), writer.library()

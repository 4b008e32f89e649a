"""Random programs. A seed gives the same one on every version.

Variables keep one role each, so that most statements succeed. In a template, `$l` is a variable
of role `l` and `$V` is an expression from `FILLERS`.
"""

import itertools
import random
import re

FILLERS = {
    "N": "0|1|2|3|7|-1|40|300|n|n + 1|2**70",
    "I": "0|0|1|2|-1|-1|-2|5|20|35|n",
    "S": "'a'|'bc'|''|'é'|'€'|'x' * 70|'y' * 300|str(n)",
    "K": "0|1|2|1.0|True|9|33|n|'a'|'k' + str(n)|(1, 'a')|(n, 2)|Key(1)|Key(n)|Key(1010)",
    "V": "$N|$N|$N|$S|None|1.5|b'z'|[n]|(n, [])|{'a': n}|Box(n)|$l|$d|$o|$s|$q|$t|x|same(n)",
    "E": "[$N, $N]|()|range(3)|($V, $V)|(i for i in range(2))|fail_after(2)|iter([$N])",
    "M": "{1, 2}|{n, 'a'}|{Key(1)}|set(range(0, 9, 2))",
    "A": "a|b|c",
    "H": "$N|n % 3|n % 3",
    "C": "n % 2|n > 2|len($l) > 2|$d|x is None",
}
# How a variable of each role starts. `$Z` is a size.
ROLES = {
    "l": "list(range($Z))|[0] * $Z|[$N, $S]|Stack(range($Z))|Doubling(range($Z))",
    "d": "dict.fromkeys(range($Z), 0)|{'a': $N}|collections.OrderedDict.fromkeys(range($Z), 0)"
    "|collections.defaultdict(int, dict.fromkeys(range($Z), 0))|Table.fromkeys(range($Z), 0)",
    "s": "set(range($Z))|set(range(0, 8 * $Z, 8))",
    "q": "collections.deque(range($Z))|collections.deque(range($Z), $Z + 1)"
    "|collections.deque(range($Z), $Z)",
    "b": "bytearray(range(9)) * $Z",
    "o": "Box($N)|Slotted($N)|Managed($N)|type('Made', (), {'a': 1, '__module__': '__main__'})",
    "t": "'ab' * $Z|'é' * 250",
    "h": "list(range($Z))|[1] * $Z",
    "p": "[(i // 2, Key(i)) for i in range(4)]|[(0, k) for k in [Key(0)] * $Z]",
}
# Stores, and methods whose effect the recorder knows.
KNOWN = """
$l.append($V) | $l.pop() | $l.pop($I) | $l.insert($I, $V) | $l[$I] = $V | del $l[$I]
$l.extend($E) | $l += [$V] | $l.reverse() | $l.clear() | $l.remove($N) | $l[$I:$I] = [$V]
del $l[$I:] | $l[::2] = $l[::2][::-1] | $l[$I], $l[$I] = $l[$I], $V | $l[$I] += 1
$l.sort(key=lambda v: type(v) is int and -v) if len($l) < 9 else $l.sort() | add_to($l, $V)
$l = $l | $l = [$V, $V] | $l = $l[:] | k = $l.append; k($V) | list.append($l, $V)
$d[$K] = $V | $d[$K] = $V | del $d[$K] | $d.pop($K, None) | $d.setdefault($K, $V) | $d.popitem()
$d.update({$K: $V}) | $d.clear() | $d[$K] += 1 | x = $d[$K] | $d = $d | $d.update(a=$V)
$d.move_to_end($K) | $d.setdefault('l', []).append($V) | $d = {$K: $V for _ in range(2)}
$s.add($K) | $s.add($K) | $s.discard($K) | $s.remove($K) | $s.pop() | $s.update($M) | $s.clear()
$s.difference_update($M) | $s.intersection_update($M) | $s.symmetric_difference_update($M)
$q.append($V) | $q.appendleft($V) | $q.pop() | $q.popleft() | $q.extend($E) | $q.extendleft($E)
$q.rotate($I) | $q[$I] = $V | del $q[$I] | $q.insert($I, $V) | $q.remove($N) | $q.reverse()
$b.append(7) | $b.extend(b'xy' * 200) | $b[$I] = 65 | del $b[$I] | $b.pop() | $b[$I:$I] = b'abc'
$b.insert($I, 1) | $b += b'z' | $b.reverse() | $b[-1] = 66
$o.$A = $V | $o.$A = $V | del $o.$A | $o.a += 1 | $o.put($V) | $o = $o | $o.a = $o.b = $V
$o.a.append($V) | $o.a, $l[$I], x = $V, $V, $V
$t += $S | $t += $S | $t = $t + $S | $t = $t[::-1] | $t = same($t) | $t = $t[1:] + $S | x = $t
$t = $S; $t += $S | $t = ''; $t = 'q' * 300 | $o.t = $t; $o.t += $S
heapq.heappush($h, $H) | heapq.heappop($h) | heapq.heapreplace($h, $H) | heapq.heappushpop($h, $H)
heapq.heappush($p, (0, Key($H))) | heapq.heappop($p) | heapq.heapreplace($p, (0, Key($H)))
n += 1 | n = $I | x = $V | x = [v for v in ($V, $V)] | x = (n := n + 1) | x = Mortal($l); x = n
x = next(g, None) | g = count($l, 3) | g.close() | x, n = $V, 1 | raise KeyError($V)
x = sum(count($l, 2)) | assert $C
"""
# Operators in place, reflection, libraries and lazy iterators.
HIDDEN = """
$l *= 1 + (len($l) < 50) | $l += $E | $s |= $M | $s -= $M | $s ^= $M | $s &= $M | $d |= {$K: $V}
$q += $E | $o.a = [n]; $o.a += $E | $b *= len($b) < 99 | x = ($l,); x[0] += [$V] | $l[$I:] = $E
setattr($o, 'b', $V) | delattr($o, 'a') | vars($o)['c'] = $V | $o.__dict__.update(a=$V)
$o.__dict__ = {'b': $V} | object.__setattr__($o, 'a', $V) | globals()['shared'] = $V
operator.setitem($l, $I, $V) | operator.iadd($l, [$V]) | operator.delitem($d, $K)
$l.__setitem__($I, $V) | $d.__setitem__($K, $V) | $l.__init__($E) | $l.push($V)
bisect.insort($h, $H) | $h.reverse(); heapq.heapify($h) | $l = copy.copy($l)
exec('v[0] = 5', {'v': $l}) | $o.__dict__.clear() | $s |= {$K} | $s -= {$K} | $s ^= {$K}
rearrange(($l,)) | rearrange(((((((($l,),),),),),),)) | k = Keeper($l).poke | k($N) | k($N)
apply($l.append, $V) | apply(add_to, $l, $V) | apply(lambda: $l.append($V)) | $l.insert(*($I, $V))
functools.partial($l.insert, 0)($V) | functools.reduce(add_to, [$V, $V], $l)
list(map($l.append, [$V, $V])) | g = iter($l.pop, None); next(g); g = count($l, 1)
[*map($s.add, [$K])] | x, = map($q.append, [$V]) | x = None in map($l.append, [$V])
z = map($l.append, range(9)) | next(z, None) | next(zip(z), None) | next(enumerate(z), None)
sorted([$N, $N], key=$l.append) | memoryview($b)[0] = 9 | x = collections.Counter('aab')
x = $d['new'] | x = '%(new)s' % $d | x = operator.getitem($d, $K) | max([$N], key=$q.append)
"""
LOOPS = [
    "for n in range(3):",
    "for x in $l[:2]:",
    "for x in zip(range(3), 'abc'):",
    "for x in enumerate(zip('ab', [[], [n]])):",
    "for x in dict(a=n, b=[]).items():",
    "for x in count($l, 2):",
]
HIDDEN_LOOPS = [
    "for x in map($l.append, [$V, $V]):",
    "for x in map($d.setdefault, [$K, $K]):",
    "for x in itertools.product('ab', [n]):",
    "for x in itertools.islice(z, 2):",
]
PLACEHOLDER = re.compile(r"\$(\w)")
SMALL_SIZES, LARGE_SIZES = [0, 1, 2, 3, 5], [4, 11, 12, 13, 33, 40, 40, 70, 270]
# A method that may change any part of a larger container is followed only within the budget.
ALWAYS_FOLLOWED = 40


def templates(table):
    return [template for line in table.strip().split("\n") for template in line.split(" | ")]


def roles_of(template):
    return set(filter(str.islower, PLACEHOLDER.findall(template)))


KNOWN_STATEMENTS, HIDDEN_STATEMENTS = (
    [(template, roles_of(template)) for template in templates(table)] for table in (KNOWN, HIDDEN)
)


class Writer:
    def __init__(self, seed, only_known):
        self.random = random.Random(seed)
        self.sizes = LARGE_SIZES if self.random.random() < 0.25 else SMALL_SIZES
        # A module's variables outlive its run, and so are left to unrecorded code.
        self.is_module = not only_known and self.random.random() < 0.25
        if only_known:
            self.sizes = [size for size in self.sizes if size <= ALWAYS_FOLLOWED]
        self.roles = {"l", self.random.choice(list(ROLES)), self.random.choice("dsqo")}
        table = KNOWN_STATEMENTS + ([] if only_known else HIDDEN_STATEMENTS)
        self.statements = self.usable(table)
        self.loops = LOOPS + self.usable((t, roles_of(t)) for t in HIDDEN_LOOPS if not only_known)
        self.variables = {role: [f"{role}0"] for role in sorted(self.roles)}
        self.variables[self.random.choice(sorted(self.roles))].append("other")
        self.names = ["n", "x", "g", "k", "z", *itertools.chain(*self.variables.values())]
        self.lines, self.functions = [], 0

    def usable(self, table):
        return [template for template, roles in table if roles <= self.roles]

    def fill(self, template):
        return PLACEHOLDER.sub(lambda match: self.filler(match[1]), template)

    def filler(self, letter):
        if letter == "Z":
            return str(self.random.choice(self.sizes))
        if letter.islower():
            return self.random.choice(self.variables.get(letter, ["n"]))
        return self.fill(self.random.choice(FILLERS[letter].split("|")))

    def put(self, depth, template):
        self.lines.append("    " * depth + self.fill(template))

    def block(self, depth, length, declaration):
        """`declaration` is how a function defined here reaches the variables."""
        for _ in range(length):
            if depth < 4 and self.random.random() < 0.22:
                self.compound(depth, declaration)
            else:
                self.put(depth, f"try: {self.random.choice(self.statements)}")
                self.put(depth, "except Exception: pass")

    def compound(self, depth, declaration):
        def clause(head, *tail):
            self.put(depth, head)
            self.block(depth + 1, self.random.randint(1, 2), declaration)
            for line in tail:
                self.put(depth + 1, line)

        def function(*tail):
            self.functions += 1
            name = f"f{self.functions}"
            clause(f"def {name}(y=None):\n{'    ' * (depth + 1)}{declaration}", *tail)
            return name

        match self.random.randrange(8):
            case 0 | 1:
                ending = self.random.choice([(), ("if $C: break",), ("if $C: continue", "n += 1")])
                clause(self.random.choice(self.loops), *ending)
            case 2:
                clause("if $C:")
                clause("else:")
            case 3:
                clause("try:", "raise ValueError($V)")
                clause("except ValueError as error:")
                clause("finally:")
            case 4:
                clause("with Managed(n) as x:", "if $C: raise KeyError")
            case 5:
                self.put(depth, f"x = {function('return $V')}($V)")
            case 6:
                clause(f"for x in {function('y = yield $V', 'yield [y]')}($V):")
            case 7:
                self.put(depth, f"x = sorted([1, 0], key={function('return y')})")

    def program(self):
        is_module = self.is_module
        depth = int(not is_module)
        if not is_module:
            self.put(0, "def main():")
        self.put(depth, "n = 2; x = k = None; z = g = count([], 1)")
        for role, names in self.variables.items():
            for name in names:
                self.put(depth, f"{name} = {self.random.choice(ROLES[role].split('|'))}")
        self.block(depth, 9, f"{'global' if is_module else 'nonlocal'} {', '.join(self.names)}")
        if not is_module:
            self.put(0, "try: main()")
            self.put(0, "except Exception: pass")
        return "\n".join(self.lines) + "\n"


def program(seed, only_known=False):
    return Writer(seed, only_known).program()

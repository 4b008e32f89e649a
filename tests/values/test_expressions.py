"""Expressions give the recording Python's answer, or a refusal that names the obstacle."""

import json
import os
import random
import re

from harness import PROGRAMS

COUNT = int(os.environ.get("TTD_TEST_EXPRESSIONS", "1500"))

# Each capital in angle brackets stands for an expression of that sort.
GRAMMAR = {
    "I": """
        n ; big ; 0 ; 1 ; 2 ; -3 ; 255 ; True ; 2**63 ; -2**63 ; line.count ; point.x ; level
        tally['z'] ; <I> + <I> ; <I> - <I> ; <I> * <I> ; <I> // <I> ; <I> % <I> ; <I> & <I>
        <I> | <I> ; <I> ^ <I> ; <I> << <K> ; <I> >> <K> ; -<I> ; ~<I> ; abs(<I>) ; len(<L>)
        len(<S>) ; sum(<L>) ; int(<F>) ; round(<F>) ; round(<I>, <K>) ; <L>[<K>] ; max(<L>)
        min(<L>, key=lambda v: -v, default=0) ; <S>.find(<S>, <K>) ; <S>.rfind(<S>)
        <S>.count(<S>, <K>, <K>) ; <L>.index(<I>) ; int(<S>)
    """,
    "K": """
        0 ; 1 ; 2 ; 3 ; -1 ; -2 ; 9
    """,
    "F": """
        x ; 0.1 ; -0.0 ; 2.5 ; 1e16 ; -1234567.891 ; 1e-7 ; 1e308 ; 1e999 ; line.rate ; point.y
        <F> + <F> ; <F> - <I> ; <F> * <F> ; <F> / <F> ; <I> / <I> ; <F> // <F> ; <F> % <F>
        <I> ** <K> ; abs(<F>) ** <K> ; round(<F>, <K>) ; float(<I>) ; sum([<F>, <F>, <K>, <F>])
    """,
    "S": """
        s ; '' ; 'l' ; ' ' ; '-1_0' ; "it's a,b" ; line.name ; colour.name ; words[1] ; <S> + <S>
        <S> * <K> ; <S>[<K>] ; <S>[<K>:<K>] ; <S>[::<K>] ; <S>.upper() ; <S>.strip() ; str(<A>)
        <S>.rstrip(<S>) ; <S>.replace(<S>, <S>, <K>) ; <S>.join(words) ; repr(<A>) ; ascii(<S>)
        hex(<I>) ; <S>.center(<K>, '*') ; <S>.zfill(<K>) ; format(<F>, '<P>') ; format(<I>, '<P>')
        format(<S>, '<P>') ; format(<F>, '<P>') ; '%s|%-6.2f|%+05d' % (<A>, <F>, <I>)
        '%#x %g' % (<I>, <F>) ; type(<A>).__name__
        f'{n=} {x:{n}.2f} {s!r:>20} {line} {point} {colour} {level:03} {error} {error!r}'
    """,
    "L": """
        xs ; [] ; [n, 2] ; list(range(9, 0, -2)) ; sorted(group) ; <L> + <L> ; <L> * <K>
        <L>[<K>:] ; <L>[<K>:<K>:<K>] ; sorted(<L>, key=abs, reverse=<B>) ; [*<L>, <I>]
        [v * <I> for v in <L> if v > <K>] ; [a + b for a, b in zip(<L>, <L>)]
        list(map(len, words)) ; [i * v for i, v in enumerate(<L>, <K>) for _ in range(2)]
        list(reversed(<L>)) ; sorted(set(<L>) ^ group) ; list(range(<K>, 20)[<K>::<K>])
        list(filter(None, <L>)) ; sorted({*<L>} & d.keys())
    """,
    "B": """
        True ; False ; colour is Colour.RED ; type(line) is Line ; type(xs) is list
        <I> < <F> <= <I> ; <A> == <A> ; <A> != <A> ; <A> < <A> ; <L> >= <L> ; <S> in <S>
        <I> in <L> ; not <A> ; <A> in d ; <I> in table ; <K> not in group ; <A> is None
        any(v > <I> for v in <L>) ; all(<L>) ; isinstance(<A>, (int, Base, LookupError))
        <S>.startswith((<S>, <S>), <K>) ; set(<L>) <= group
    """,
    "A": """
        None ; t ; d ; point ; words ; b'ab' ; tally.most_common(2) ; vars(line)
        sorted(words, key=str.lower) ; <I> ; <F> ; <S> ; <L> ; <B> ; <I> ; <F> ; <S> ; <A> and <A>
        <A> or <A> ; <A> if <B> else <A> ; (<A>, <A>) ; d.get(<K>, <A>) ; d[<K>]
        {v % 3: <A> for v in <L>} ; {**d, 1.0: <A>, True: 2} ; <S>.split() ; <A> + <A>
        <S>.rsplit(<S>, <K>) ; <S>.rsplit(None, <K>) ; <S>.rpartition(<S>) ; divmod(<F>, <I>)
        list(d.items())
    """,
}
SPEC = ["< > ^ = *^ 0=", "+ -", "#", "0", "9 14", ", _", ".0 .1 .3 .17", "d x b e f g G % s"]
# Some of the cases above have no answer without what a trace lacks.
REFUSALS = "a nan is found", "Counter.__"


def generate(chance, sort, depth):
    if sort == "P":
        return "".join(chance.choice(part.split()) for part in SPEC if chance.random() < 0.4)
    forms = re.split(" ; |\n", GRAMMAR[sort].strip())
    form = chance.choice([form for form in forms if depth or not re.search("<[A-Z]>", form)])
    form = form.strip()
    return "(" + re.sub("<([A-Z])>", lambda hole: generate(chance, hole[1], depth - 1), form) + ")"


def ask(ttd, python, commands, expressions=(), options=()):
    """The replies to the commands, and Python's answers for the expressions."""
    asked = ttd.write("asked.txt", "".join(f"{text}\n" for text in expressions))
    answered = ttd.folder / "answers.json"
    recording = ttd.record(python, *options, PROGRAMS / "expressions.py", asked, answered)
    done = ttd.run("replay", recording.path, "--json", stdin="\n".join(commands))
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    return replies[-len(commands) :], json.loads(answered.read_text())


def test_generated_expressions_agree_with_python(ttd, python):
    chance = random.Random(0)
    texts = [generate(chance, chance.choice("IFSLBA"), chance.randint(1, 3)) for _ in range(COUNT)]
    replies, answers = ask(ttd, python, [f"p {text}" for text in texts], texts)
    wrong, refused = [], 0
    for text, reply, answer in zip(texts, replies, answers, strict=True):
        message = reply.get("message", "")
        if any(refusal in message for refusal in REFUSALS):
            refused += 1
        elif answer not in ({"text": reply.get("text")}, {"error": message.split(":")[0]}):
            wrong.append(f"{text}: {answer} but {message or reply['text']}")
    assert not wrong, "\n".join(sorted(wrong, key=len)[:25])
    assert refused < COUNT / 100
    assert sum("text" in answer for answer in answers) > COUNT / 2


def test_what_cannot_be_known_is_refused_by_name(ttd, python):
    obstacles = {
        "odd.price": "Odd.price",
        "odd == 1": "Odd.__eq__",
        "odd[0]": "Odd.__getitem__",
        "not odd": "Odd.__len__",
        "f'{odd}'": "Odd.__str__",
        "odd.other": "Odd.__getattr__",
        "look()": "runs no code",
        "xs.append(1)": "list.append",
        "598 in table": "not recorded",
        "sum(table)": "not recorded",
        "10**10**10": "bits",
        "'x' * 10**12": "operations",
        "sum(range(10**18))": "operations",
        "(lambda f: f(f))(lambda f: f(f))": "deep",
        "-" * 3000 + "1": "nested",
        "(" * 1900 + "1": "SyntaxError",
        "1" * 5000: "longer",
        "wrods": "did you mean `words`",
    }
    commands = [f"p {text}" for text in [*obstacles, "len(table), 4 in table"]]
    (*replies, known), _ = ask(ttd, python, commands, options=["--max-items", "100"])
    for reply, obstacle in zip(replies, obstacles.values(), strict=True):
        assert obstacle in reply.get("message", ""), reply
    assert known["text"] == "(300, True)"


def test_displays_follow_every_stop(ttd, python):
    commands = ["display n + 1", "back", "goto start", "undisplay n + 1", "step"]
    (added, near, far, _, after), _ = ask(ttd, python, commands)
    assert added["displays"][0]["value"]["text"] == "8"
    assert near["displays"] == added["displays"]
    assert "no variable `n`" in far["displays"][0]["error"]
    assert "displays" not in after


def test_a_result_that_rests_on_an_uncertain_value_says_so(ttd, one_python):
    # With no budget, a change that C code makes through an address is found late.
    program = """\
def main():
    known, doubtful = [1, 2], list(range(5000))
    import ctypes
    ctypes.pythonapi.PyList_Reverse(ctypes.c_void_p(id(doubtful)))
    return known
main()
"""
    script = ttd.write("doubt.py", program)
    recording = ttd.record(one_python, script, env={"TTD_ALLOWANCE_PERCENT": "0"})
    expressions = ["doubtful[0] + 1", "len(doubtful) > 3", "f'{doubtful[1]}'", "sum(known)"]
    replies = recording.replay("b 5", "c", *(f"p {text}" for text in expressions))[2:]
    assert [reply["text"].endswith("<uncertain>") for reply in replies] == [True, True, True, False]

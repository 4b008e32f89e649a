"""`why` follows a value through each way that Python moves one, and stops where it cannot."""

from harness import PROGRAMS

LITERAL = "assigned, as a literal"
CHAINS = {
    "unpacking": [
        "x = 7: assigned",
        "pair(seed)[1] = 7: returned by pair",
        "first = 7: passed to pair",
        f"seed = 7: {LITERAL}",
    ],
    "default": [
        "x = 2: assigned",
        "pair( 1, third=3, )[0] = 2: returned by pair",
        "second = 2: the default, 2",
    ],
    "stars": [
        "x = 6: assigned",
        "pair(*arguments)[0] = 6: returned by pair",
        "second = 6: passed to pair",
        f"arguments[1] = 6: {LITERAL}",
    ],
    "equal_store": ["x = 1: assigned", f"other = 1: {LITERAL}"],
    "failed_store": [f"x = 1: {LITERAL}"],
    "generator": [
        "x = 11: taken by a loop",
        "next(count_from(10)) = 11: yielded by count_from",
        "n + 1 = 11: computed from",
        "  n = 10: passed to count_from, as a literal",
    ],
    "appended_through_alias": [
        "x = 'b': taken by a loop",
        "items[1] = 'b': put there by append, as a literal",
    ],
    "shifted": [
        "x = 'b': assigned",
        "queue[0] = 'b': set while this line ran",
        "queue[1] = 'b': put there by append, as a literal",
    ],
    "equal_items": [
        "x = 0: taken by a loop",
        "an item of [0, 0] = 0: taken from",
        "  [0, 0]: written in the source",
    ],
    "attribute": [
        "x = 'gift': assigned",
        "box.inside = 'gift': returned by Box.inside",
        "self.content = 'gift': assigned",
        "content = 'gift': passed to Box.__init__, as a literal",
    ],
    "generated_init": ["x = 4: assigned", f"point.across = 4: {LITERAL}"],
    "context": [
        "x = 'file': given by a context manager",
        "x = 'file': yielded by opened",
        "name = 'file': passed when this generator or coroutine was made, which is not a step",
    ],
    "walrus": ["x = 3: assigned", f"table['k'] = 3: {LITERAL}"],
    "augmented": ["x = 3: updated", f"  step = 2: {LITERAL}", f"x = 1: {LITERAL}"],
    "branch": ["x = 1: assigned", f"right = 1: {LITERAL}"],
    "changed_by_a_call": [
        "x = 5: assigned",
        "bump() + box.content = 5: computed from",
        "  bump() = 0: returned by changed_by_a_call.<locals>.bump, as a literal",
        f"  box.content = 5: {LITERAL}",
    ],
    "library": [
        "x = 12: assigned",
        "json.loads(text) = 12: came out of json.loads, which is not recorded",
        "  text = '12': not followed further",
    ],
    "imported": ["x = '/': imported"],
    "content": ["x = {'k': 1}: its content was last changed", f"x = {{}}: {LITERAL}"],
}


def spelled(link):
    value = f" = {link['value']['text']}" if link["value"] else ""
    return f"{'  ' * link['depth']}{link['expression']}{value}: {link['explanation']}"


def test_chains(ttd, python):
    recording = ttd.record(python, PROGRAMS / "origins.py")
    answers = recording.replay("break done", *["continue", "up", "why x"] * (len(CHAINS) + 1))
    links = {
        frame["function"]: why["links"]
        for frame, why in zip(answers[2::3], answers[3::3], strict=True)
    }
    long_chain = links.pop("long_chain")
    assert len(long_chain) < 30
    assert long_chain[-1]["how"] == "unfollowed"
    assert {case: list(map(spelled, chain)) for case, chain in links.items()} == CHAINS
    assert links["content"][0]["source"].strip() == 'holder.content["k"] = 1'
    assert links["appended_through_alias"][1]["source"].strip() == 'alias.append("b")'


def test_goto_a_link(ttd, one_python):
    recording = ttd.record(one_python, ttd.write("a.py", "a = 0\nb = a\n1 / b\n"))
    why, stop = recording.replay("why b", "goto #2")
    assert (stop["step"], stop["line"]) == (why["links"][1]["step"], 1)
    done = ttd.run("replay", recording.path, "-c", "why b", "-c", "goto #3")
    assert "there is no link #3; the last is #2" in done.stderr


def test_a_moved_item_is_named_by_its_container(ttd, one_python):
    source = "queue, order = ['a', 'b'], [0]\nqueue.pop(0)\n1 / 0\n"
    recording = ttd.record(one_python, ttd.write("a.py", source))
    [why] = recording.replay("why queue[order[0]]")
    assert [link["expression"] for link in why["links"][:2]] == ["queue[order[0]]", "queue[1]"]

"""How redaction's time grows with the trace, on ordinary runs and on awkward ones."""

from dataclasses import replace

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.growth import sizes
from benchmarks.measure import Command
from benchmarks.table import Table

# The functions of `programs/secret_work.py`, and the usual size for each.
USUAL = {
    "orders": 100_000,
    "orders_and_one_secret": 100_000,
    "secret_in_every_text": 50_000,
    "word_in_every_text": 50_000,
    "many_secrets": 20_000,
    "many_similar_secrets": 10_000,
    "many_words_as_secrets": 10_000,
    "many_spelled_secrets": 10_000,
    "many_near_misses": 20_000,
    "many_environments": 2_000,
    "long_text": 200_000,
    "long_line_of_secrets": 10_000,
    "long_near_misses": 5_000,
    "long_secret": 100_000,
    "repetitive_secret": 200_000,
    "growing_text": 5_000,
    "output_by_letters": 100_000,
    "wide_container": 10_000,
    "deep_container": 20_000,
    "large_source": 2_000,
}
# Nothing is cut, so the larger trace does hold ten times as much.
UNCUT = ["--max-text", "100000000", "--max-items", "10000000"]
# A smaller difference between two runs is noise.
LEAST_SECONDS = 0.01


def commands(bench: Bench, program: Program) -> list[Command]:
    kept = replace(program, selection=[*program.selection, "--no-redact"])
    share = [bench.ttd, "share", program.trace, "--max-size", "1T", "-o", "shared.ttd"]
    return [bench.recorded(kept), bench.recorded(program), Command(share)]


def growth(bench: Bench) -> None:
    """What redaction adds to `--no-redact`, at a usual size and ten times that."""
    columns = {"usual size": ",", "CPU s": ".3f", "10x: CPU s": ".3f", "growth": ".1f"}
    columns |= {"10x: over --no-redact": ".1f", "10x: extra MB": ".0f", "share's growth": ".1f"}
    table, script = Table("case", columns), bench.write("secret_work", source("secret_work"))
    for name, size in bench.chosen(USUAL):
        programs = [Program(bench.python, script, [name, it], UNCUT) for it in sizes(bench, size)]
        if costs := bench.compare(*(it for each in programs for it in commands(bench, each))):
            kept, redacted, share, large_kept, large_redacted, large_share = costs
            usual = max(redacted.cpu - kept.cpu, LEAST_SECONDS)
            large = max(large_redacted.cpu - large_kept.cpu, LEAST_SECONDS)
            table.add(
                name,
                *(bench.scaled(size), usual, large, large / usual),
                large_redacted.cpu / large_kept.cpu,
                large_redacted.megabytes - large_kept.megabytes,
                large_share.cpu / share.cpu,
            )

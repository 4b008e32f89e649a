"""Generated programs that hold invented secrets, and ordinary values beside them.

| Module | Job |
| --- | --- |
| `plant` | One function of a program, and what a trace must and must not show of it |
| `invented` | Secrets, and the names that they go by |
| `syntaxes`, `vendors` | Texts that give a secret away |
| `routes` | The ways in which a text gets into a trace |
| `holders` | Secrets that only their place in the program gives away |
| `encodings` | Other forms of a known secret |
| `ordinary` | What must stay readable |
| `program` | Puts plants together |
| `judge` | Records a program, and lists what is wrong with its trace |
"""

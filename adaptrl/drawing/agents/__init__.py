"""What only one kind of agent has to show, in a module named like that agent's `code`.

A module has `table(learned) -> DataFrame`, with one row for each part of the agent, and
`pictures(learned, view) -> Iterator[Picture]`. It may leave out either.
"""
